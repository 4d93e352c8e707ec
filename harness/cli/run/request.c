#include "cli/run/request.h"

#include "cli/support/flags.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"
#include "model/exemptions.h"
#include "model/suppressions.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_FLAGS = 14 + NUMERIC_OPTIONS };

/* The values of each flag, in order. */
typedef struct settings {
    words results, suppressions, labels, vendored, settle, step, numeric[NUMERIC_OPTIONS];
    const char *only, *shard, *device;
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
    set_last(STEP_VARIABLE, given->step);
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
static bool check_variables(leakloop_options *options, arena *arena, text *error) {
    label *labels = NULL;
    suppression *patterns;
    return options_resolve(NULL, arena, options, &labels, error) &&
           (!options->suppressions ||
            suppressions_read(options->suppressions, arena, &patterns, error));
}

static const usage run_usage = {
    "run",
    "[OPTION]... -- COMMAND [ARGUMENT]...",
    "Runs COMMAND with the meters in front of its allocator, then sums up its loops.",
    "Exit status: 0 clean, 1 leak, 2 error, 3 inconclusive.\n\n"
    "Examples:\n"
    "  leakloop run -- ./test_optimizers\n"
    "  leakloop run --results results --horizon 1000 -- meson test -C build\n"
    "  leakloop run --quick --baseline main-results -- pytest --leakloop-all\n",
    .ends_in_command = true,
};

static const usage watch_usage = {
    "watch",
    "[OPTION]... -- COMMAND [ARGUMENT]...",
    "Judges a training program that knows nothing of leakloop, step by step, while it runs.",
    "Exit status: 0 clean, 1 leak, 2 error, 3 inconclusive.\n\n"
    "Examples:\n"
    "  leakloop watch -- python train.py\n"
    "  leakloop watch --iterations 200 --results results -- torchrun --nproc-per-node 2 train.py\n"
    "  leakloop watch --step train_batch -- ./trainer\n",
    .ends_in_command = true,
};

static const usage audit_usage = {
    "audit",
    "[OPTION]... TARGET...",
    "Runs loops on the optimizers, schedulers and metrics of each TARGET, which is a Python\n"
    "package, a module or module:Class.",
    "Exit status: 0 clean, 1 leak, 2 error, 3 inconclusive.\n\n"
    "Examples:\n"
    "  leakloop audit torch_optimizer\n"
    "  leakloop audit torch.optim:Adam --device cuda\n"
    "  leakloop audit --results results --baseline main-results --shard 1/4 my_package\n",
    .ends_in_command = false,
};

/* An audit is a run of the package's own program. */
static char **audit_command(words targets, const settings *given, arena *arena) {
    const char *python = variable_value(PYTHON_VARIABLE);
    words command = {0};
    words_add(&command, python ? python : "python3", arena);
    words_add(&command, "-m", arena);
    words_add(&command, "leakloop._audit", arena);
    if (given->shard) {
        words_add(&command, store_format(arena, "--shard=%s", given->shard), arena);
    }
    if (given->device) {
        words_add(&command, store_format(arena, "--device=%s", given->device), arena);
    }
    for (size_t i = 0; i < targets.count; i++) {
        words_add(&command, targets.items[i], arena);
    }
    words_add(&command, NULL, arena);
    return (char **)command.items;
}

/* Returns NULL for an option that a watch has no use for. */
static const char *help_for_watch(const numeric_option *option) {
    static const char *const helps[][2] = {
        {"iterations", "end the program after N steps (default: let it finish)"},
        {"warmup", "leave the first N steps unjudged"},
        {"patience", "let memory grow for N steps before that is a leak (default: 32)"},
        {"allowed-growth", "pass any growth of up to BYTES a step"},
        {"cap", "call it a leak at once after this much growth (default: 1/4 of memory)"},
    };
    for (size_t i = 0; i < sizeof helps / sizeof *helps; i++) {
        if (!strcmp(helps[i][0], option->flag)) {
            return helps[i][1];
        }
    }
    return NULL;
}

static void list_flags(flag *flags, settings *given, run_request *request) {
    bool is_watch = request->is_watch;
    *flags++ = (flag){"results", "DIR",
                      is_watch ? "keep a result file for each training process in DIR"
                               : "keep a result file for each loop in DIR",
                      .values = &given->results};
    if (request->is_audit) {
        *flags++ = (flag){"device", "DEVICE", "put the tensors there, such as cuda (default: cpu)",
                          .value = &given->device};
        *flags++ =
            (flag){"shard", "I/N", "audit only part I of N of the classes", .value = &given->shard};
    }
    if (is_watch) {
        *flags++ = (flag){"step", "FUNCTION",
                          "each call of it is a step (default: PyTorch's, Keras's or optax's)",
                          .values = &given->step};
    } else {
        *flags++ =
            (flag){"quick", NULL, "catch only growth in every iteration, in a handful of them",
                   .given = &given->quick};
        *flags++ =
            (flag){"valgrind", NULL, "run under Memcheck; its errors and lost blocks fail the run",
                   .given = &request->valgrind};
        *flags++ = (flag){"settle", "FUNCTION", "call this exported function before each sample",
                          .values = &given->settle};
        *flags++ =
            (flag){"baseline", "DIR", "let leaks that DIR has pass, and fail on new or worse ones",
                   .values = &request->baseline};
        *flags++ =
            (flag){"peak-margin", "PERCENT", "fail if a peak is higher than the baseline's by more",
                   .value = &request->peak_margin};
        *flags++ = (flag){"allow-inconclusive", NULL, "let inconclusive loops pass",
                          .given = &request->allows_inconclusive};
        *flags++ =
            (flag){"only", "PATTERN", "judge just the loops whose names match; the others run once",
                   .value = &given->only};
        *flags++ =
            (flag){"bisect", NULL, "for `git bisect run`: exit 0 clean, 1 leak, 125 cannot tell",
                   .given = &request->bisects};
    }
    *flags++ = (flag){"suppressions", "FILE", "subtract growth that matches a leak:PATTERN line",
                      .values = &given->suppressions};
    *flags++ = (flag){"label", "KEY=VALUE", "label every result; may be repeated",
                      .values = &given->labels};
    *flags++ = (flag){"vendored", "DIR", "never blame a line in this folder; may be repeated",
                      .values = &given->vendored};
    for (size_t i = 0; i < NUMERIC_OPTIONS; i++) {
        const numeric_option *each = &numeric_options[i];
        const char *help = is_watch ? help_for_watch(each) : each->help;
        if (help) {
            *flags++ = (flag){each->flag, each->placeholder, help, .values = &given->numeric[i]};
        }
    }
}

/* Those of an enclosing run are not this one's. */
static void set_exemptions(const settings *given, const run_request *request) {
    unsetenv(KNOWN_VARIABLE);
    unsetenv(ONLY_VARIABLE);
    unsetenv(ALLOW_INCONCLUSIVE_VARIABLE);
    if (given->only) {
        setenv(ONLY_VARIABLE, given->only, 1);
    }
    if (request->allows_inconclusive) {
        setenv(ALLOW_INCONCLUSIVE_VARIABLE, "1", 1);
    }
}

static void note_option(run_request *request, const char *flag, const char *variable,
                        arena *arena) {
    if (variable_value(variable)) {
        words_add(&request->options, store_format(arena, "--%s=%s", flag, variable_value(variable)),
                  arena);
    }
}

static void note_options(run_request *request, bool is_quick, arena *arena) {
    if (is_quick) {
        words_add(&request->options, "--quick", arena);
    }
    if (request->valgrind) {
        words_add(&request->options, "--valgrind", arena);
    }
    for (size_t i = 0; i < NUMERIC_OPTIONS; i++) {
        note_option(request, numeric_options[i].flag, numeric_options[i].variable, arena);
    }
    note_option(request, "suppressions", SUPPRESSIONS_VARIABLE, arena);
    note_option(request, "settle", SETTLE_VARIABLE, arena);
}

/* For arguments that may be refused half way. */
static void find_essentials(int argc, char **argv, run_request *request) {
    request->command = argv + 1;
    for (int i = 1; i < argc && request->command == argv + 1; i++) {
        request->command = strcmp(argv[i], "--") ? request->command : argv + i + 1;
        request->bisects |= !strcmp(argv[i], "--bisect");
        if (has_prefix(argv[i], "--results=")) {
            setenv(RESULTS_VARIABLE, argv[i] + strlen("--results="), 1);
        } else if (!strcmp(argv[i], "--results") && i + 1 < argc &&
                   strcmp(argv[i + 1], "--") != 0) {
            setenv(RESULTS_VARIABLE, argv[i + 1], 1);
        }
    }
}

static void hint_at_late_flag(const usage *usage, char **command) {
    for (char **word = command; *word; word++) {
        for (const flag *each = usage->flags; has_prefix(*word, "--") && each->name; each++) {
            size_t length = strlen(each->name);
            if (!strncmp(*word + 2, each->name, length) && strchr("=", (*word)[2 + length])) {
                fprintf(stderr,
                        "leakloop: --%s comes after the command, and so goes to it. For leakloop, "
                        "put it before the command\n",
                        each->name);
                return;
            }
        }
    }
}

bool run_request_parse(int argc, char **argv, arena *arena, run_request *request, text *error) {
    settings given = {0};
    flag flags[MOST_FLAGS + 1] = {0};
    request->is_watch = !strcmp(argv[0], watch_usage.command);
    request->is_audit = !strcmp(argv[0], audit_usage.command);
    list_flags(flags, &given, request);
    usage usage = request->is_watch ? watch_usage : request->is_audit ? audit_usage : run_usage;
    usage.flags = flags;
    words command = {0};
    if (!flags_parse(&usage, argc, argv, arena, &command, error)) {
        find_essentials(argc, argv, request);
        return false;
    }
    request->command =
        request->is_audit ? audit_command(command, &given, arena) : argv + argc - command.count;
    set_exemptions(&given, request);
    if (!set_variables(&given, arena, error)) {
        return false;
    }
    if (command.count == 0) {
        text_add(error, request->is_audit
                            ? "there is nothing to audit. Name a package, a module or module:Class"
                            : "there is no command to run. Give one after `--`");
        return false;
    }
    if (!request->is_audit && strcmp(request->command[-1], "--") != 0) {
        hint_at_late_flag(&usage, request->command);
    }
    leakloop_options options;
    bool is_usable = check_variables(&options, arena, error);
    note_options(request, options.quick, arena);
    return is_usable;
}
