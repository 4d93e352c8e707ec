#include "cli/run/command.h"

#include "base/files.h"
#include "cli/results/readers.h"
#include "cli/run/launch.h"
#include "cli/run/request.h"
#include "cli/run/summary.h"
#include "model/options.h"
#include "model/run_id.h"

#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/wait.h>

typedef struct run {
    arena *arena;
    run_request request;
    run_id id;
    text folder;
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
    const char *wanted = variable_value(RESULTS_VARIABLE), *base = variable_value("TMPDIR");
    text temporary = {0};
    text_format(&temporary, "%s/leakloop-XXXXXX", base ? base : "/tmp");
    run->is_temporary = !wanted && temporary.length > 0 && mkdtemp(temporary.storage.data);
    const char *folder = wanted ? wanted : text_string(&temporary);
    bool made = (wanted || run->is_temporary) && folder_create(folder, &run->folder);
    if (!made) {
        explain_folder(folder, error);
    }
    text_release(&temporary);
    return made;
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
    text path = {0}, json = {0};
    text_format(&path, "%s/command.%s" OUTCOME_SUFFIX, text_string(&run->folder), run->id.text);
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
    bool stored = file_replace(text_string(&path), &json);
    if (!stored) {
        explain_folder(text_string(&run->folder), error);
    }
    text_release(&path);
    text_release(&json);
    return stored;
}

static void execute(run *run) {
    const char *folder = text_string(&run->folder);
    summary *summary = &run->summary;
    setenv(RESULTS_VARIABLE, folder, 1);
    setenv(RUN_VARIABLE, run->id.text, 1);
    char **command = run->request.command;
    if (run->request.valgrind) {
        command = memcheck_command(command, folder, run->id.text, run->arena);
    }
    if (command && launch_and_wait(command, &run->status, &summary->command_fault)) {
        summary_collect(summary, folder, run->id.text);
        summary_judge_command(summary, run->status);
    } else {
        text_add(&summary->command_fault, command ? "" : "out of memory");
        summary->command_verdict = LEAKLOOP_ERROR;
    }
}

static bool carry_out(run *run, text *error) {
    const summary *summary = &run->summary;
    if (!launch_prepare(error) || !make_folder(run, error) ||
        !store_outcome(run, LEAKLOOP_ERROR, "the command never finished", error)) {
        return false;
    }
    execute(run);
    summary_print(summary, run->is_temporary ? NULL : text_string(&run->folder));
    return store_outcome(run, summary->command_verdict, text_string(&summary->command_fault),
                         error);
}

leakloop_verdict run_command(int argc, char **argv, arena *arena, text *error) {
    enum { OPEN_FOLDERS = 8 };
    run run = {.arena = arena, .id = run_id_create(), .status = -1};
    bool succeeded = run_request_parse(argc, argv, &run.request, error);
    if (succeeded && run.request.wants_help) {
        run_request_print_help(stdout);
    } else if (succeeded) {
        succeeded = carry_out(&run, error);
    }
    if (run.is_temporary) {
        nftw(text_string(&run.folder), remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    }
    leakloop_verdict verdict = succeeded ? summary_verdict(&run.summary) : LEAKLOOP_ERROR;
    summary_release(&run.summary);
    text_release(&run.folder);
    return verdict;
}
