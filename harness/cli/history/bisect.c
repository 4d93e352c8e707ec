#include "cli/history/bisect.h"

#include "cli/support/store.h"

static void add_word(text *command, const char *word) {
    text_add(command, " ");
    text_add_shell_word(command, word);
}

/* In a pattern, only `*` can stand for a `$`. */
static const char *pattern_for(const char *name, arena *arena) {
    char *pattern = store_format(arena, "^%s$", name);
    for (char *at = pattern; at[1]; at++) {
        if (*at == '$') {
            *at = '*';
        }
    }
    return pattern;
}

const char *bisect_command(const result_set *set, const loop_result *loop, const char *good,
                           const char *bad) {
    const command_outcome *outcome = NULL;
    for (size_t i = 0; i < set->command_count; i++) {
        outcome = strcmp(set->commands[i].run, loop->run) ? outcome : &set->commands[i];
    }
    if (!outcome || loop->watch) {
        return NULL;
    }
    text command = {0};
    text_add(&command, "git bisect start");
    add_word(&command, bad);
    add_word(&command, good);
    text_add(&command, " && git bisect run leakloop run --bisect --only");
    add_word(&command, pattern_for(loop->id.name, set->arena));
    for (size_t i = 0; i < outcome->option_count; i++) {
        add_word(&command, outcome->options[i]);
    }
    text_add(&command, " --");
    for (size_t i = 0; i < outcome->word_count; i++) {
        add_word(&command, outcome->words[i]);
    }
    return store_text(set->arena, &command);
}
