#include "cli/summary.h"

#include "cli/result_reader.h"
#include "loop/run_id.h"
#include "loop/style.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FAILURES_LISTED = 20 };

static size_t loop_count(const summary *summary) {
    size_t count = 0;
    for (int each = 0; each < VERDICTS; each++) {
        count += summary->loops[each];
    }
    return count;
}

/* A message starts with the loop's title; its second line gives the cause. */
static void add_cause(text *line, const char *message) {
    const char *cause = message ? strchr(message, '\n') : NULL;
    if (cause) {
        cause += strspn(cause, "\n ");
        char *first_line = strndup(cause, strcspn(cause, "\n"));
        text_add(line, ": ");
        text_add_printable(line, first_line ? first_line : "");
        free(first_line);
    }
}

static void add_result(summary *summary, const char *path) {
    leakloop_verdict verdict = LEAKLOOP_ERROR;
    text error = {0};
    json_t *result = result_read(path, &verdict, &error);
    summary->loops[verdict]++;
    size_t failed = loop_count(summary) - summary->loops[LEAKLOOP_CLEAN];
    /* An error is always listed: it may be the only trace of a crash. */
    if (verdict == LEAKLOOP_ERROR || (verdict != LEAKLOOP_CLEAN && failed <= FAILURES_LISTED)) {
        text *line = &summary->failures;
        text_add(line, "  ");
        style_add_verdict(line, verdict);
        text_add(line, " ");
        if (result) {
            text_add_printable(line, json_string_value(json_object_get(result, "name")));
            add_cause(line, json_string_value(json_object_get(result, "message")));
        } else {
            text_add_quoted(line, path);
            text_format(line, " is not a result that can be read: %s", text_string(&error));
        }
        text_add(line, "\n");
    } else if (verdict != LEAKLOOP_CLEAN) {
        summary->unlisted++;
    }
    json_decref(result);
    text_release(&error);
}

static bool ends_with(const char *name, const char *suffix) {
    return strlen(name) >= strlen(suffix) && !strcmp(name + strlen(name) - strlen(suffix), suffix);
}

/* Each file of a run has the run's id between its first two dots. */
static bool belongs_to(const char *name, const char *run_id) {
    const char *dot = strchr(name, '.');
    return dot && !strncmp(dot + 1, run_id, strlen(run_id)) && dot[1 + strlen(run_id)] == '.';
}

static text *fail(summary *summary, leakloop_verdict verdict) {
    summary->command_verdict = verdict;
    return &summary->command_fault;
}

void summary_collect(summary *summary, const char *folder, const char *run_id) {
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0) {
        text_format(fail(summary, LEAKLOOP_ERROR), "the results folder cannot be read: %m");
        return;
    }
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        text path = {0};
        text_format(&path, "%s/%s", folder, name);
        if (belongs_to(name, run_id) && ends_with(name, ".json")) {
            add_result(summary, text_string(&path));
        } else if (belongs_to(name, run_id) && ends_with(name, MEMCHECK_SUFFIX)) {
            memcheck_read_log(text_string(&path), &summary->checkers);
        } else if (belongs_to(name, run_id) && ends_with(name, CHECKER_SUFFIX)) {
            summary->checkers.errors++;
        }
        text_release(&path);
        free(entries[i]);
    }
    free(entries);
}

void summary_judge_command(summary *summary, int status) {
    /* How a shell, or any wrapper that follows it, reports a child's signal. */
    enum { SHELL_SIGNAL_BASE = 128 };
    size_t loops = loop_count(summary);
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    bool accounted_for = loops > summary->loops[LEAKLOOP_CLEAN] &&
                         (code <= SHELL_SIGNAL_BASE || code >= SHELL_SIGNAL_BASE + SIGRTMIN);
    if (summary->command_verdict == LEAKLOOP_ERROR) {
        return;
    }
    if (WIFSIGNALED(status)) {
        text_format(fail(summary, LEAKLOOP_ERROR), "the command was killed by signal %d (%s)",
                    WTERMSIG(status), strsignal(WTERMSIG(status)));
    } else if (summary->checkers.errors > 0) {
        text_add(fail(summary, LEAKLOOP_ERROR), "a memory checker reported an invalid access");
    } else if (code != 0 && !accounted_for) {
        text_format(fail(summary, LEAKLOOP_ERROR),
                    "the command failed with status %d, and no verdict accounts for it", code);
    } else if (loops == 0) {
        text_add(fail(summary, LEAKLOOP_ERROR), "the command ran no loop, so nothing was checked");
    } else if (summary->checkers.losses > 0) {
        text_add(fail(summary, LEAKLOOP_LEAK), "Valgrind found blocks that are definitely lost");
    }
}

leakloop_verdict summary_verdict(const summary *summary) {
    static const leakloop_verdict by_rank[] = {LEAKLOOP_ERROR, LEAKLOOP_LEAK,
                                               LEAKLOOP_INCONCLUSIVE};
    for (size_t i = 0; i < sizeof by_rank / sizeof *by_rank; i++) {
        if (summary->loops[by_rank[i]] > 0 || summary->command_verdict == by_rank[i]) {
            return by_rank[i];
        }
    }
    return LEAKLOOP_CLEAN;
}

void summary_print(const summary *summary, const char *folder) {
    leakloop_verdict verdict = summary_verdict(summary);
    size_t loops = loop_count(summary);
    text out = {0};
    text_format(&out, "\n%s", text_string(&summary->failures));
    if (summary->unlisted > 0) {
        text_format(&out, "  and %zu more\n", summary->unlisted);
    }
    if (summary->command_verdict != LEAKLOOP_CLEAN) {
        text_add(&out, "  ");
        style_add_verdict(&out, summary->command_verdict);
        text_format(&out, " %s\n", text_string(&summary->command_fault));
    }
    text_add(&out, "leakloop: ");
    style_add(&out, verdict, verdict_name(verdict));
    text_format(&out, " (%zu loop%s", loops, loops == 1 ? "" : "s");
    const char *separator = ": ";
    for (int each = 0; each < VERDICTS; each++) {
        if (summary->loops[each] > 0) {
            text_format(&out, "%s%zu %s", separator, summary->loops[each],
                        verdict_name((leakloop_verdict)each));
            separator = ", ";
        }
    }
    text_add(&out, folder ? "). Results: " : ")");
    text_add_printable(&out, folder ? folder : "");
    text_add(&out, "\n");
    text_write(&out, STDERR_FILENO);
    text_release(&out);
}

void summary_release(summary *summary) {
    text_release(&summary->failures);
    text_release(&summary->command_fault);
}
