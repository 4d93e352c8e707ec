#include "cli/run/request.h"

#include "cli/support/flags.h"
#include "cli/support/store.h"
#include "model/options.h"
#include "model/suppressions.h"

#include <stdlib.h>

enum { NAMED_FLAGS = 7 };

/* The values of each flag, in order. */
typedef struct settings {
    words results, suppressions, labels, vendored, settle, numeric[NUMERIC_OPTIONS];
    bool quick;
} settings;

static void set_last(const char *variable, words values) {
    if (values.count > 0) {
        setenv(variable, values.items[values.count - 1], 1);
    }
}

static bool add_labels(words pairs, arena *arena, text *error) {
    for (size_t i = 0; i < pairs.count; i++) {
        if (!labels_parse("--label", pairs.items[i], arena, &(label *){NULL}, error)) {
            return false;
        }
        const char *earlier = variable_value(LABELS_VARIABLE);
        setenv(LABELS_VARIABLE,
               earlier ? store_format(arena, "%s,%s", earlier, pairs.items[i]) : pairs.items[i], 1);
    }
    return true;
}

static bool set_variables(const settings *given, arena *arena, text *error) {
    set_last(RESULTS_VARIABLE, given->results);
    set_last(SUPPRESSIONS_VARIABLE, given->suppressions);
    set_last(SETTLE_VARIABLE, given->settle);
    for (size_t i = 0; i < given->vendored.count; i++) {
        const char *earlier = i > 0 ? variable_value(VENDORED_VARIABLE) : NULL;
        setenv(VENDORED_VARIABLE,
               store_format(arena, "%s%s%s", earlier ? earlier : "", earlier ? ":" : "",
                            given->vendored.items[i]),
               1);
    }
    if (given->quick) {
        setenv(QUICK_VARIABLE, "1", 1);
    }
    for (size_t i = 0; i < NUMERIC_OPTIONS; i++) {
        const numeric_option *option = &numeric_options[i];
        for (size_t j = 0; j < given->numeric[i].count; j++) {
            if (!option_parse(option, store_format(arena, "--%s", option->flag),
                              given->numeric[i].items[j], &(leakloop_options){0}, error)) {
                return false;
            }
        }
        set_last(option->variable, given->numeric[i]);
    }
    return add_labels(given->labels, arena, error);
}

/* Refuses now what every loop would refuse later. */
static bool check_variables(arena *arena, text *error) {
    leakloop_options options;
    label *labels = NULL;
    suppression *patterns;
    return options_resolve(NULL, arena, &options, &labels, error) &&
           (!options.suppressions ||
            suppressions_read(options.suppressions, arena, &patterns, error));
}

bool run_request_parse(int argc, char **argv, arena *arena, run_request *request, text *error) {
    settings given = {0};
    flag flags[NAMED_FLAGS + NUMERIC_OPTIONS + 1] = {
        {"results", "DIR", "keep a result file for each loop in DIR", .values = &given.results},
        {"quick", NULL, "catch only growth in every iteration, in a handful of them",
         .given = &given.quick},
        {"valgrind", NULL, "run under Memcheck; its errors and lost blocks fail the run",
         .given = &request->valgrind},
        {"suppressions", "FILE", "subtract growth that matches a leak:PATTERN line",
         .values = &given.suppressions},
        {"label", "KEY=VALUE", "label every loop; may be repeated", .values = &given.labels},
        {"vendored", "DIR", "never blame a line in this folder; may be repeated",
         .values = &given.vendored},
        {"settle", "FUNCTION", "call this exported function before each sample",
         .values = &given.settle},
    };
    for (size_t i = 0; i < NUMERIC_OPTIONS; i++) {
        const numeric_option *each = &numeric_options[i];
        flags[NAMED_FLAGS + i] =
            (flag){each->flag, each->placeholder, each->help, .values = &given.numeric[i]};
    }
    const usage usage = {
        "run",
        "[OPTION]... -- COMMAND [ARGUMENT]...",
        "Runs COMMAND with the meters in front of its allocator, then sums up its loops.",
        "Exit status: 0 clean, 1 leak, 2 error, 3 inconclusive.\n\n"
        "Examples:\n"
        "  leakloop run -- ./test_optimizers\n"
        "  leakloop run --results results --horizon 1000 -- meson test -C build\n",
        flags,
        .ends_in_command = true,
    };
    words command = {0};
    if (!flags_parse(&usage, argc, argv, arena, &command, error) ||
        !set_variables(&given, arena, error)) {
        return false;
    }
    if (command.count == 0) {
        text_add(error, "there is no command to run. Try `leakloop run -- ./your_tests`");
        return false;
    }
    request->command = argv + argc - command.count;
    return check_variables(arena, error);
}
