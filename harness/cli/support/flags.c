#include "cli/support/flags.h"

#include "cli/support/store.h"
#include "cli/support/strings.h"

#include <getopt.h>
#include <stdio.h>

enum { OPERAND = 1, HELP = 'h', FIRST_FLAG = 256 };

static void print_help(const usage *usage) {
    printf("Usage: leakloop %s %s\n\n%s\n\n", usage->command, usage->operands, usage->purpose);
    for (const flag *each = usage->flags; each->name; each++) {
        char spelled[64];
        snprintf(spelled, sizeof spelled, "--%s %s", each->name,
                 each->placeholder ? each->placeholder : "");
        printf("  %-24s%s\n", spelled, each->help);
    }
    printf("  %-24s%s\n\n%s", "--help", "show this help", usage->closing);
}

void words_add(words *words, const char *word, arena *arena) {
    words->items = store_grow(arena, words->items, words->count, sizeof *words->items);
    words->items[words->count++] = word;
}

static bool is_value(const usage *usage, const char *word, const char *last_argument) {
    /* An unset shell variable would otherwise make the next flag this one's value. */
    return word && *word &&
           (usage->ends_in_command || word != last_argument || !has_prefix(word, "--"));
}

static bool apply(const flag *flag, const char *value, arena *arena, text *error) {
    if (!flag->given && !value) {
        text_format(error, "--%s needs a value", flag->name);
        return false;
    }
    if (flag->value && *flag->value) {
        text_format(error, "--%s is given twice", flag->name);
        return false;
    }
    if (flag->given) {
        *flag->given = true;
    } else if (flag->value) {
        *flag->value = value;
    } else {
        words_add(flag->values, value, arena);
    }
    return true;
}

bool flags_parse(const usage *usage, int argc, char **argv, arena *arena, words *operands,
                 text *error) {
    size_t count = 0;
    while (usage->flags[count].name) {
        count++;
    }
    struct option *options = store_array(arena, count + 2, sizeof *options);
    for (size_t i = 0; i < count; i++) {
        const flag *each = &usage->flags[i];
        options[i] = (struct option){each->name, !each->given, NULL, FIRST_FLAG + (int)i};
    }
    options[count] = (struct option){"help", no_argument, NULL, HELP};
    const char *letters = usage->ends_in_command ? "+:h" : "-:h";
    opterr = 0;
    for (int at = optind, code; (code = getopt_long(argc, argv, letters, options, NULL)) != -1;
         at = optind) {
        if (code == HELP) {
            print_help(usage);
            return false;
        }
        if (code == '?') {
            text_add_quoted(error, argv[at]);
            text_format(error, " is not an option of `leakloop %s`", usage->command);
            return false;
        }
        if (code == OPERAND) {
            words_add(operands, optarg, arena);
        } else if (!apply(&usage->flags[(code == ':' ? optopt : code) - FIRST_FLAG],
                          code != ':' && is_value(usage, optarg, argv[optind - 1]) ? optarg : NULL,
                          arena, error)) {
            return false;
        }
    }
    while (optind < argc) {
        words_add(operands, argv[optind++], arena);
    }
    return true;
}
