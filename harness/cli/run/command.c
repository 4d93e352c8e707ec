#include "cli/run/command.h"

#include "base/files.h"
#include "cli/report/baseline.h"
#include "cli/report/peaks.h"
#include "cli/run/environment.h"
#include "cli/run/launch.h"
#include "cli/run/request.h"
#include "cli/run/summary_text.h"
#include "cli/run/watched.h"
#include "cli/support/store.h"
#include "model/options.h"
#include "model/run_id.h"
#include "model/verdict_names.h"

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
    const char *given_folder;
    bool is_temporary;
    summary summary;
    result_set baseline;
    ending ending; /* whose status is -1 until then */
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
    run->given_folder = store_format(run->arena, "%s", folder ? folder : "");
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
        text_add(&json, word[1] ? ", " : "");
    }
    text_add(&json, "],\n \"options\": [");
    for (size_t i = 0; i < run->request.options.count; i++) {
        text_add(&json, i > 0 ? ", " : "");
        text_add_json(&json, run->request.options.items[i]);
    }
    const char *labels = variable_value(LABELS_VARIABLE);
    text_add(&json, "],\n \"labels\": ");
    text_add_json(&json, labels ? labels : "");
    text_add(&json, ", \"folder\": ");
    text_add_json(&json, run->given_folder);
    text_add(&json, ",\n ");
    if (run->summary.was_stopped) {
        text_add(&json, "\"stopped\": true, ");
    } else if (run->ending.status >= 0) {
        text_format(&json,
                    WIFEXITED(run->ending.status) ? "\"exit_status\": %d, " : "\"signal\": %d, ",
                    WIFEXITED(run->ending.status) ? WEXITSTATUS(run->ending.status)
                                                  : WTERMSIG(run->ending.status));
    }
    text_add(&json, run->summary.has_failed_program ? "\"program_failed\": true, " : "");
    text_format(&json, "\"verdict\": \"%s\", \"message\": ", verdict_name(verdict));
    text_add_json(&json, message);
    text_add(&json, "}\n");
    bool stored = file_replace_or_leave_empty(path, &json);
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
    if (launch_and_wait(&run->request, command, &run->ending, &summary->command_fault)) {
        summary_collect(summary, run->folder, run->id.text,
                        run->request.baseline.count ? &run->baseline : NULL, run->ending);
        summary_judge_command(summary, run->id.text, run->ending);
    } else {
        summary->command_verdict = LEAKLOOP_ERROR;
    }
}

static bool read_baseline(run *run, text *error) {
    words folders = run->request.baseline;
    run->baseline.arena = run->arena;
    result_set_read_folders(&run->baseline, folders.items, folders.count);
    const result_fault *fault = baseline_fault(&run->baseline, NULL);
    if (fault) {
        text_format(error, "in the baseline, '%s': %s", fault->path, fault->cause);
    }
    return !fault && peaks_take_margin(&run->summary.report, run->request.peak_margin,
                                       folders.count > 0, error);
}

static bool prepare(run *run, const char *known_leaks, const char *flagged, text *error) {
    setenv(RESULTS_VARIABLE, run->folder, 1);
    if (run->is_temporary) {
        setenv(TEMPORARY_RESULTS_VARIABLE, run->folder, 1);
    }
    setenv(RUN_VARIABLE, run->id.text, 1);
    if ((run->request.baseline.count > 0 && !known_leaks_offer(&run->baseline, known_leaks)) ||
        (!run->request.is_watch && !flagged_holders_offer(&run->baseline, flagged))) {
        explain_folder(run->folder, error);
        return false;
    }
    char *const *watched = run->request.is_watch ? run->request.command : NULL;
    return environment_prepare(O_CLOEXEC, watched, run->arena, error);
}

static bool carry_out(run *run, text *error) {
    summary *summary = &run->summary;
    const char *known_leaks =
        store_format(run->arena, "%s/known.%s.list", run->folder, run->id.text);
    const char *flagged = store_format(run->arena, "%s/flagged.%s.list", run->folder, run->id.text);
    bool has_begun = store_outcome(run, LEAKLOOP_ERROR, "the command never finished", error) &&
                     prepare(run, known_leaks, flagged, error);
    if (has_begun) {
        execute(run);
        summary_print(summary, run->is_temporary ? NULL : run->folder);
    }
    watched_tidy(run->folder, run->id.text, run->arena);
    unlink(known_leaks);
    unlink(flagged);
    return has_begun && store_outcome(run, summary->command_verdict,
                                      text_string(&summary->command_fault), error);
}

/* Or a report on the folder would pass, with whatever other commands have left there. */
static void record_refusal(run *run, const text *error) {
    text ignored = {0};
    if (variable_value(RESULTS_VARIABLE) && (run->folder || make_folder(run, &ignored))) {
        store_outcome(run, LEAKLOOP_ERROR,
                      store_format(run->arena, "the command was not run: %s", text_string(error)),
                      &ignored);
    }
    text_release(&ignored);
}

/* A shell goes on with its script after Ctrl-C unless the command has died of it, and a scheduler
 * tells a job that it has stopped from one that has failed. */
static void die_of(int number) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    fflush(NULL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
}

int run_command(int argc, char **argv, arena *arena, text *error) {
    enum { OPEN_FOLDERS = 8 };
    run run = {.arena = arena, .id = run_id_create(), .ending.status = -1};
    bool is_parsed = run_request_parse(argc, argv, arena, &run.request, error);
    if (!is_parsed && error->length == 0) {
        return LEAKLOOP_CLEAN;
    }
    run.summary =
        (summary){run.request.is_watch,
                  {.arena = arena, .allows_inconclusive = run.request.allows_inconclusive},
                  .set.arena = arena};
    bool succeeded = is_parsed && read_baseline(&run, error) && make_folder(&run, error) &&
                     carry_out(&run, error);
    if (!succeeded && run.ending.status < 0) {
        record_refusal(&run, error);
    }
    if (run.is_temporary) {
        nftw(run.folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    }
    int verdict = run.request.bisects
                      ? (succeeded ? summary_bisect_status(&run.summary) : CANNOT_TELL)
                      : (int)(succeeded ? summary_verdict(&run.summary) : LEAKLOOP_ERROR);
    summary_release(&run.summary);
    int status = succeeded && run.ending.status > 0 ? run.ending.status : 0;
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (signal == SIGINT || (signal && run.summary.was_stopped)) {
        die_of(signal);
    }
    return run.summary.was_stopped && WEXITSTATUS(status) ? WEXITSTATUS(status) : verdict;
}

leakloop_verdict exec_command(int argc, char **argv, arena *arena, text *error) {
    if (argc < 2) {
        text_add(error, "there is no command to run");
    } else if (environment_prepare(0, NULL, arena, error)) {
        execvp(argv[1], argv + 1);
        launch_explain(argv[1], errno, error);
    }
    return LEAKLOOP_ERROR;
}
