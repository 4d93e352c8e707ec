#include "cli/run/request.h"

#include "model/options.h"
#include "model/suppressions.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Numeric options go by their index. */
enum { FIRST_NUMERIC = 256, RESULTS = 512, VALGRIND, SETTLE, SUPPRESSIONS, LABEL, HELP = 'h' };

static const struct named_flag {
    const char *name, *placeholder, *help;
    int code;
} named_flags[] = {
    {"results", "DIR", "keep a result file for each loop in DIR", RESULTS},
    {"valgrind", NULL, "run under Memcheck; its errors and lost blocks fail the run", VALGRIND},
    {"suppressions", "FILE", "subtract growth that matches a leak:PATTERN line", SUPPRESSIONS},
    {"label", "KEY=VALUE", "label every loop; may be repeated", LABEL},
    {"settle", "FUNCTION", "call this exported function before each sample", SETTLE},
    {"help", NULL, "show this help", HELP},
};

enum { NAMED_FLAGS = sizeof named_flags / sizeof *named_flags };

static void print_flag(FILE *out, const char *name, const char *placeholder, const char *help) {
    char usage[64];
    snprintf(usage, sizeof usage, "--%s %s", name, placeholder ? placeholder : "");
    fprintf(out, "  %-24s%s\n", usage, help);
}

void run_request_print_help(FILE *out) {
    fputs("Usage: leakloop run [OPTION]... -- COMMAND [ARGUMENT]...\n\n"
          "Runs COMMAND with the meters in front of its allocator, then sums up its loops.\n\n",
          out);
    for (const struct named_flag *each = named_flags; each < named_flags + NAMED_FLAGS; each++) {
        print_flag(out, each->name, each->placeholder, each->help);
    }
    fputs("\n", out);
    for (size_t i = 0; i < NUMERIC_OPTIONS; i++) {
        const numeric_option *each = &numeric_options[i];
        print_flag(out, each->flag, each->placeholder, each->help);
    }
    fputs("\nExit status: 0 clean, 1 leak, 2 error, 3 inconclusive.\n\n"
          "Examples:\n"
          "  leakloop run -- ./test_optimizers\n"
          "  leakloop run --results results --horizon 1000 -- meson test -C build\n",
          out);
}

static bool add_labels(const char *pairs, text *error) {
    arena scratch = {0};
    label *labels = NULL;
    bool valid = labels_parse("--label", pairs, &scratch, &labels, error);
    arena_release(&scratch);
    const char *earlier = variable_value(LABELS_VARIABLE);
    text all = {0};
    text_format(&all, "%s%s%s", earlier ? earlier : "", earlier ? "," : "", pairs);
    setenv(LABELS_VARIABLE, text_string(&all), 1);
    text_release(&all);
    return valid;
}

static bool set_numeric(const numeric_option *option, const char *value, text *error) {
    char flag[64];
    snprintf(flag, sizeof flag, "--%s", option->flag);
    setenv(option->variable, value, 1);
    return option_parse(option, flag, value, &(leakloop_options){0}, error);
}

static bool apply(int code, const char *value, run_request *request, text *error) {
    switch (code) {
    case HELP:
        request->wants_help = true;
        return true;
    case VALGRIND:
        request->valgrind = true;
        return true;
    case RESULTS:
        return setenv(RESULTS_VARIABLE, value, 1) == 0;
    case SETTLE:
        return setenv(SETTLE_VARIABLE, value, 1) == 0;
    case SUPPRESSIONS:
        return setenv(SUPPRESSIONS_VARIABLE, value, 1) == 0;
    case LABEL:
        return add_labels(value, error);
    default:
        return set_numeric(&numeric_options[code - FIRST_NUMERIC], value, error);
    }
}

/* Refuses now what every loop would refuse later. The command may change folder, so the path of the
 * suppressions becomes absolute. */
static bool check_environment(text *error) {
    arena scratch = {0};
    leakloop_options options;
    label *labels = NULL;
    suppression *patterns;
    bool valid = options_resolve(NULL, &scratch, &options, &labels, error) &&
                 (!options.suppressions ||
                  suppressions_read(options.suppressions, &scratch, &patterns, error));
    char absolute[PATH_MAX];
    if (valid && options.suppressions && realpath(options.suppressions, absolute)) {
        setenv(SUPPRESSIONS_VARIABLE, absolute, 1);
    }
    arena_release(&scratch);
    return valid;
}

bool run_request_parse(int argc, char **argv, run_request *request, text *error) {
    struct option flags[NAMED_FLAGS + NUMERIC_OPTIONS + 1] = {{0}};
    for (int i = 0; i < NAMED_FLAGS; i++) {
        const struct named_flag *each = &named_flags[i];
        flags[i] = (struct option){each->name, each->placeholder != NULL, NULL, each->code};
    }
    for (int i = 0; i < NUMERIC_OPTIONS; i++) {
        flags[NAMED_FLAGS + i] =
            (struct option){numeric_options[i].flag, required_argument, NULL, FIRST_NUMERIC + i};
    }
    opterr = 0;
    for (int at = optind, code; (code = getopt_long(argc, argv, "+:h", flags, NULL)) != -1;
         at = optind) {
        if (code == '?' || code == ':' || (optarg && !*optarg)) {
            text_add_quoted(error, argv[at]);
            text_add(error, code == '?' ? " is not an option of `leakloop run`" : " needs a value");
            return false;
        }
        if (!apply(code, optarg ? optarg : "", request, error)) {
            return false;
        }
    }
    request->command = argv + optind;
    if (!request->wants_help && !*request->command) {
        text_add(error, "there is no command to run. Try `leakloop run -- ./your_tests`");
        return false;
    }
    return request->wants_help || check_environment(error);
}
