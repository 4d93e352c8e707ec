#include "base/ci_log.h"
#include "cli/formats/publish.h"
#include "cli/history/command.h"
#include "cli/run/command.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

static const char overview[] =
    "Usage: leakloop COMMAND [ARGUMENT]...\n\n"
    "Finds memory that grows when an operation is repeated.\n\n"
    "  audit      try a package's optimizers, schedulers and metrics, with no test written\n"
    "  watch      judge a training program that knows nothing of leakloop\n"
    "  run        run a program with the meters in place, and sum up its loops\n"
    "  report     merge result folders into reports, and judge the whole\n"
    "  history    record nightly runs, and report what changed\n"
    "  --version  show the version\n\n"
    "`leakloop help COMMAND` says more.\n"
    "Exit status: 0 clean, 1 leak, 2 error, 3 inconclusive.\n\n"
    "Examples:\n"
    "  leakloop audit torch_optimizer\n"
    "  leakloop watch -- python train.py\n"
    "  leakloop run --results results -- ./test_optimizers\n"
    "  leakloop report results --baseline main-results --html leaks.html\n"
    "  leakloop history record leaks.db results --commit \"$(git rev-parse HEAD)\"\n"
    "  leakloop history report leaks.db --html nightly.html\n";

static int dispatch(int argc, char **argv, arena *arena, text *error) {
    if (strcmp(argv[0], "help") == 0) {
        memmove(argv, argv + 1, (size_t)(argc - 1) * sizeof *argv);
        argv[argc - 1] = "--help";
    }
    if (!strcmp(argv[0], "run") || !strcmp(argv[0], "watch") || !strcmp(argv[0], "audit")) {
        return run_command(argc, argv, arena, error);
    }
    if (strcmp(argv[0], "exec") == 0) {
        return exec_command(argc, argv, arena, error);
    }
    /* A closed pipe or a limit on file size is a failed write, not the end. Those above leave these
     * alone, because their command would inherit the change. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (strcmp(argv[0], "report") == 0) {
        return report_command(argc, argv, arena, error);
    }
    if (strcmp(argv[0], "history") == 0) {
        return history_command(argc, argv, arena, error);
    }
    if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0) {
        fputs(overview, stdout);
        return LEAKLOOP_CLEAN;
    }
    if (strcmp(argv[0], "--version") == 0) {
        puts("leakloop " VERSION);
        return LEAKLOOP_CLEAN;
    }
    text_add_quoted(error, argv[0]);
    text_add(error, " is not a command. The commands are audit, watch, run, report and history");
    return LEAKLOOP_ERROR;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs(overview, stderr);
        return LEAKLOOP_ERROR;
    }
    arena arena = {0};
    text error = {0};
    int status = dispatch(argc - 1, argv + 1, &arena, &error);
    if (error.length > 0) {
        text line = {0};
        text_format(&line, "leakloop: %s\n", text_string(&error));
        ci_log_show(&line);
    }
    text_release(&error);
    arena_release(&arena);
    return status;
}
