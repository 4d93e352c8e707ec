#include "cli/run/command.h"

#include "base/files.h"
#include "cli/results/readers.h"
#include "cli/run/environment.h"
#include "cli/run/launch.h"
#include "cli/run/request.h"
#include "cli/run/summary.h"
#include "cli/support/store.h"
#include "model/options.h"
#include "model/run_id.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct run {
    arena *arena;
    run_request request;
    run_id id;
    const char *folder; /* absolute */
    bool is_temporary;
    summary summary;
    int status; /* from waitpid(), or -1 */
} run;

static void explain_folder(const char *folder, text *error) {
    int cause = errno;
    text_add(error, "results cannot be written to ");
    text_add_quoted(error, folder);
    errno = cause;
    text_format(error, ": %m");
}

static bool make_folder(run *run, text *error) {
    const char *folder = variable_value(RESULTS_VARIABLE), *base = variable_value("TMPDIR");
    bool is_usable = true;
    if (!folder) {
        char *temporary = store_format(run->arena, "%s/leakloop-XXXXXX", base ? base : "/tmp");
        is_usable = run->is_temporary = mkdtemp(temporary) != NULL;
        folder = temporary;
    }
    text absolute = {0};
    is_usable = is_usable && folder_create(folder, &absolute);
    if (!is_usable) {
        explain_folder(folder, error);
    }
    run->folder = store_text(run->arena, &absolute);
    return is_usable;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

/* Lets a later reader see a crash after the last loop, or that `leakloop run` itself was killed. */
static bool store_outcome(const run *run, leakloop_verdict verdict, const char *message,
                          text *error) {
    const char *path =
        store_format(run->arena, "%s/command.%s" OUTCOME_SUFFIX, run->folder, run->id.text);
    text json = {0};
    text_format(&json, "{\"format\": %d, \"run\": \"%s\", \"command\": [", RESULT_FORMAT,
                run->id.text);
    for (char **word = run->request.command; *word; word++) {
        text_add_json(&json, *word);
        text_add(&json, word[1] ? ", " : "],\n ");
    }
    if (run->status >= 0) {
        text_format(&json, WIFEXITED(run->status) ? "\"exit_status\": %d, " : "\"signal\": %d, ",
                    WIFEXITED(run->status) ? WEXITSTATUS(run->status) : WTERMSIG(run->status));
    }
    text_add(&json, run->summary.child_crashed ? "\"child_crashed\": true, " : "");
    text_format(&json, "\"verdict\": \"%s\", \"message\": ", verdict_name(verdict));
    text_add_json(&json, message);
    text_add(&json, "}\n");
    bool stored = file_replace(path, &json);
    if (!stored) {
        explain_folder(run->folder, error);
    }
    text_release(&json);
    return stored;
}

static void execute(run *run) {
    summary *summary = &run->summary;
    char **command = run->request.command;
    if (run->request.valgrind) {
        command = memcheck_command(command, run->folder, run->id.text, run->arena);
    }
    if (launch_and_wait(&run->request, command, &run->status, &summary->command_fault)) {
        summary_collect(summary, run->folder, run->id.text, run->arena);
        summary_judge_command(summary, run->status);
    } else {
        summary->command_verdict = LEAKLOOP_ERROR;
    }
}

static bool carry_out(run *run, text *error) {
    const summary *summary = &run->summary;
    if (!make_folder(run, error)) {
        return false;
    }
    setenv(RESULTS_VARIABLE, run->folder, 1);
    if (run->is_temporary) {
        setenv(TEMPORARY_RESULTS_VARIABLE, run->folder, 1);
    }
    setenv(RUN_VARIABLE, run->id.text, 1);
    if (!environment_prepare(O_CLOEXEC, run->request.is_watch, run->arena, error) ||
        !store_outcome(run, LEAKLOOP_ERROR, "the command never finished", error)) {
        return false;
    }
    execute(run);
    summary_print(summary, run->is_temporary ? NULL : run->folder);
    return store_outcome(run, summary->command_verdict, text_string(&summary->command_fault),
                         error);
}

/* A shell goes on with its script after Ctrl-C unless the command has died of it. */
static void die_of_interrupt(void) {
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    fflush(NULL);
    raise(SIGINT);
    sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
}

leakloop_verdict run_command(int argc, char **argv, arena *arena, text *error) {
    enum { OPEN_FOLDERS = 8 };
    run run = {.arena = arena, .id = run_id_create(), .status = -1};
    if (!run_request_parse(argc, argv, arena, &run.request, error)) {
        return flags_verdict(error);
    }
    run.summary.is_watch = run.request.is_watch;
    bool succeeded = carry_out(&run, error);
    if (run.is_temporary) {
        nftw(run.folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    }
    leakloop_verdict verdict = succeeded ? summary_verdict(&run.summary) : LEAKLOOP_ERROR;
    summary_release(&run.summary);
    if (succeeded && run.status >= 0 && WIFSIGNALED(run.status) && WTERMSIG(run.status) == SIGINT) {
        die_of_interrupt();
    }
    return verdict;
}

leakloop_verdict exec_command(int argc, char **argv, arena *arena, text *error) {
    if (argc < 2) {
        text_add(error, "there is no command to run");
    } else if (environment_prepare(0, false, arena, error)) {
        execvp(argv[1], argv + 1);
        launch_explain(argv[1], errno, error);
    }
    return LEAKLOOP_ERROR;
}
