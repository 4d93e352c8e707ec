#include "cli/run/summary.h"

#include "cli/report/groups.h"
#include "cli/report/wording.h"
#include "cli/results/document.h"
#include "cli/results/readers.h"
#include "cli/results/source_paths.h"
#include "cli/run/run_files.h"
#include "cli/run/watched.h"
#include "cli/support/ci_log.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"
#include "model/run_id.h"
#include "model/style.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FAILURES_LISTED = 20, REMARKS_LISTED = 10 };

static size_t loop_count(const summary *summary) {
    size_t count = summary->expected_leaks;
    for (int each = 0; each < VERDICTS; each++) {
        count += summary->loops[each];
    }
    return count;
}

static size_t failed_count(const summary *summary) {
    return loop_count(summary) - summary->loops[LEAKLOOP_CLEAN] - summary->expected_leaks;
}

static void list_group(text *out, const group *group, arena *arena) {
    const entry *leader = group_leader(group);
    const leak_cause *cause = group->members->cause;
    text_add(out, "  ");
    if (leader->standing == STANDING_EXPECTED) {
        text_add(out, "expected    ");
    } else {
        style_add_verdict(out, leader->counts_as);
    }
    size_t named = leader->standing == STANDING_ERROR ? group->count : LOOPS_NAMED;
    const char *summary = group_needs_summary(group) ? leader->summary : "";
    ci_log_add(out, store_format(arena, " %s: %s%s%s\n", group_titles(group, named, arena), summary,
                                 *summary && cause ? "; " : "",
                                 cause ? word_cause_briefly(leader->loop, cause, arena) : ""));
}

static void list_failures(summary *summary, report *failures) {
    if (failures->entry_count == 0) {
        return;
    }
    report_arrange(failures);
    size_t listed = 0;
    for (size_t i = 0; i < failures->group_count; i++) {
        standing standing = group_leader(&failures->groups[i])->standing;
        /* An error is always listed: it may be the only trace of a crash. */
        if (standing == STANDING_ERROR || standing == STANDING_EXPECTED ||
            listed++ < FAILURES_LISTED) {
            list_group(&summary->failures, &failures->groups[i], failures->arena);
        } else {
            summary->unlisted++;
        }
    }
}

static void count_loop(summary *summary, const loop_result *loop) {
    deaths_add_loop(&summary->deaths, loop);
    summary->quick_loops += loop->is_quick;
    *(is_expected_leak(loop) ? &summary->expected_leaks : &summary->loops[loop->verdict]) += 1;
}

/* Test runners hide the output of what passes. */
static void list_remarks(summary *summary, const loop_result *loop, arena *arena) {
    for (size_t i = 0; i < loop->remark_count; i++) {
        if (summary->remark_count++ < REMARKS_LISTED) {
            ci_log_add(&summary->remarks,
                       store_format(arena, "  remark       %s: %s\n", word_title(loop, "", arena),
                                    loop->remarks[i]));
        }
    }
}

static void add_result(summary *summary, report *failures, const char *path) {
    arena *arena = failures->arena;
    text content = {0};
    loop_result *loop = store_array(arena, 1, sizeof *loop);
    const char *fault = document_load(path, &content, arena);
    fault = fault ? fault : read_loop_result(text_string(&content), content.length, arena, loop);
    text_release(&content);
    if (fault) {
        summary->loops[LEAKLOOP_ERROR]++;
        /* No path, because the folder may be temporary. The last line names one that is kept. */
        const char *name = store_printable(arena, last_component(path));
        report_add_other(failures, STANDING_ERROR, LEAKLOOP_ERROR,
                         store_format(arena, "'%s' is not a result that can be read", name), fault);
        return;
    }
    count_loop(summary, loop);
    if (loop->verdict == LEAKLOOP_CLEAN && !summary->is_watch) {
        list_remarks(summary, loop, arena);
    } else if (!summary->is_watch) {
        source_paths_shorten(loop, 1);
        report_add_loop(failures, loop, "");
    }
}

static text *fail(summary *summary, leakloop_verdict verdict) {
    summary->command_verdict = verdict;
    return &summary->command_fault;
}

static void add_file(summary *summary, report *failures, const char *path) {
    if (has_suffix(path, RESULT_SUFFIX)) {
        add_result(summary, failures, path);
    } else if (has_suffix(path, MEMCHECK_SUFFIX)) {
        memcheck_read_log(path, &summary->checkers);
    } else if (has_suffix(path, CHECKER_SUFFIX)) {
        summary->checkers.errors++;
    } else if (has_suffix(path, CRASH_SUFFIX)) {
        deaths_read(&summary->deaths, path);
    }
}

void summary_collect(summary *summary, const char *folder, const char *run_id, arena *arena) {
    if (summary->is_watch && !watched_complete(folder, run_id, &summary->failures, arena)) {
        text_format(fail(summary, LEAKLOOP_ERROR), "a result cannot be written: %m");
    }
    words paths = {0};
    if (!run_files_list(folder, run_id, &paths, arena)) {
        text_format(fail(summary, LEAKLOOP_ERROR), "the results folder cannot be read: %m");
        return;
    }
    report failures = {.arena = arena};
    for (size_t i = 0; i < paths.count; i++) {
        add_file(summary, &failures, paths.items[i]);
    }
    list_failures(summary, &failures);
}

void summary_judge_command(summary *summary, int status) {
    /* How a shell, or any wrapper that follows it, reports a child's signal. */
    enum { SHELL_SIGNAL_BASE = 128 };
    size_t loops = loop_count(summary);
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    /* A watched program knows of no verdict. */
    bool accounted_for = !summary->is_watch && failed_count(summary) > 0 &&
                         (code <= SHELL_SIGNAL_BASE || code >= SHELL_SIGNAL_BASE + SIGRTMIN);
    death_toll toll = deaths_judge(&summary->deaths);
    summary->child_crashed = toll.may_be_a_test;
    if (summary->command_verdict == LEAKLOOP_ERROR) {
        return;
    }
    if (WIFSIGNALED(status)) {
        text_format(fail(summary, LEAKLOOP_ERROR), "the command was killed by signal %d (%s)",
                    WTERMSIG(status), strsignal(WTERMSIG(status)));
    } else if (summary->checkers.errors > 0) {
        text_add(fail(summary, LEAKLOOP_ERROR), "a memory checker reported an invalid access");
    } else if (code != 0 && !accounted_for) {
        text_format(fail(summary, LEAKLOOP_ERROR), "the command failed with status %d%s", code,
                    summary->is_watch ? "" : ", and no verdict accounts for it");
    } else if (toll.fatal_signal) {
        text_format(fail(summary, LEAKLOOP_ERROR),
                    "a process that ran loops was killed by signal %d (%s)", toll.fatal_signal,
                    strsignal(toll.fatal_signal));
    } else if (loops == 0 && summary->is_watch) {
        watched_explain_no_step(fail(summary, LEAKLOOP_ERROR));
    } else if (loops == 0) {
        text_add(fail(summary, LEAKLOOP_ERROR), "the command ran no loop, so nothing was checked");
    } else if (summary->checkers.losses > 0) {
        text_add(fail(summary, LEAKLOOP_LEAK), "Valgrind found blocks that are definitely lost");
    }
}

leakloop_verdict summary_verdict(const summary *summary) {
    leakloop_verdict worst = summary->command_verdict;
    for (leakloop_verdict each = 0; each < (int)VERDICTS; each++) {
        worst = summary->loops[each] > 0 ? worse_verdict(worst, each) : worst;
    }
    return worst;
}

void summary_print(const summary *summary, const char *folder) {
    leakloop_verdict verdict = summary_verdict(summary);
    size_t loops = loop_count(summary);
    text out = {0};
    text_format(&out, "\n%s", text_string(&summary->remarks));
    if (summary->remark_count > REMARKS_LISTED) {
        text_format(&out, "  and %zu more remarks\n", summary->remark_count - REMARKS_LISTED);
    }
    text_add(&out, text_string(&summary->failures));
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
    text_format(&out, " (%zu %s", loops,
                summary->is_watch ? (loops == 1 ? "process" : "processes")
                                  : (loops == 1 ? "loop" : "loops"));
    const char *separator = ": ";
    for (int each = 0; each < VERDICTS; each++) {
        if (summary->loops[each] > 0) {
            text_format(&out, "%s%zu %s", separator, summary->loops[each],
                        verdict_name((leakloop_verdict)each));
            separator = ", ";
        }
    }
    if (summary->expected_leaks > 0) {
        text_format(&out, "%s%zu expected to leak", separator, summary->expected_leaks);
    }
    word_add_quick_count(&out, summary->quick_loops);
    text_add(&out, folder ? "). Results: " : ")");
    text_add_printable(&out, folder ? folder : "");
    text_add(&out, "\n");
    text_write(&out, STDERR_FILENO);
    text_release(&out);
}

void summary_release(summary *summary) {
    deaths_release(&summary->deaths);
    text_release(&summary->failures);
    text_release(&summary->remarks);
    text_release(&summary->command_fault);
}
