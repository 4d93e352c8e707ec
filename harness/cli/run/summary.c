#include "cli/run/summary.h"

#include "cli/report/baseline.h"
#include "cli/report/failures.h"
#include "cli/results/document.h"
#include "cli/run/no_step.h"
#include "cli/run/run_files.h"
#include "cli/run/watched.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"
#include "model/exemptions.h"
#include "model/run_id.h"
#include "model/verdict_names.h"

#include <signal.h>
#include <sys/wait.h>

static text *fail(summary *summary, leakloop_verdict verdict) {
    summary->command_verdict = verdict;
    return &summary->command_fault;
}

static void add_file(summary *summary, const char *path) {
    if (has_suffix(path, RESULT_SUFFIX) || has_suffix(path, UNCHECKED_SUFFIX)) {
        result_set_load_file(&summary->set, path);
    } else if (has_suffix(path, MEMCHECK_SUFFIX)) {
        memcheck_read_log(path, &summary->checkers);
    } else if (has_suffix(path, CHECKER_SUFFIX)) {
        summary->checkers.errors++;
    } else if (has_suffix(path, CRASH_SUFFIX)) {
        deaths_read(&summary->deaths, path);
    }
}

void summary_collect(summary *summary, const char *folder, const char *run_id,
                     const result_set *baseline, ending ending) {
    report *report = &summary->report;
    result_set *set = &summary->set;
    arena *arena = set->arena = report->arena;
    if (summary->is_watch &&
        !watched_complete(folder, run_id, ending, &summary->deaths, &summary->messages, arena)) {
        text_format(fail(summary, LEAKLOOP_ERROR), "a result cannot be written: %m");
    }
    words paths = {0};
    if (!run_files_list(folder, run_id, &paths, arena)) {
        text_format(fail(summary, LEAKLOOP_ERROR), "the results folder cannot be read: %m");
    }
    for (size_t i = 0; i < paths.count; i++) {
        add_file(summary, paths.items[i]);
    }
    result_set_finish(set);
    for (size_t i = 0; i < set->loop_count; i++) {
        report_add_loop(report, &set->loops[i], "");
    }
    if (baseline) {
        baseline_compare(report, baseline);
    }
    /* No path, because the folder may be temporary. The last line names one that is kept. */
    for (size_t i = 0; i < set->fault_count; i++) {
        set->faults[i].path = store_format(arena, "'%s' is not a result that can be read",
                                           base_name(set->faults[i].path));
    }
    failures_add(report, set, "");
}

static void explain_no_loop(summary *summary) {
    text *words = fail(summary, LEAKLOOP_ERROR);
    if (summary->is_watch) {
        no_step_explain(words);
    } else if (variable_value(ONLY_VARIABLE)) {
        text_add(words, "the command ran no loop that matches ");
        text_add_quoted(words, variable_value(ONLY_VARIABLE));
    } else {
        text_add(words, "the command ran no loop, so nothing was checked");
    }
}

void summary_judge_command(summary *summary, const char *run_id, ending ending) {
    /* How a shell, or any wrapper that follows it, reports a child's signal. */
    enum { SHELL_SIGNAL_BASE = 128 };
    int status = ending.status, code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    /* A watched program knows of no verdict. */
    bool accounted_for = !summary->is_watch &&
                         failures_are_accounted_for(&summary->report, run_id) &&
                         (code <= SHELL_SIGNAL_BASE || code >= SHELL_SIGNAL_BASE + SIGRTMIN);
    death_toll toll = deaths_judge(&summary->deaths, &summary->set);
    summary->has_failed_program = toll.has_failed;
    if (summary->command_verdict == LEAKLOOP_ERROR) {
        return;
    }
    summary->was_stopped = summary->is_watch && ending_is_stop(ending);
    if (summary->was_stopped) {
        summary->has_failed_program = false;
        if (summary->set.loop_count + summary->set.fault_count == 0) {
            explain_no_loop(summary);
        }
    } else if (WIFSIGNALED(status)) {
        text_format(fail(summary, LEAKLOOP_ERROR), "the command was killed by signal %d (%s)%s",
                    WTERMSIG(status), strsignal(WTERMSIG(status)),
                    WTERMSIG(status) == SIGKILL && ending.has_kill_for_memory
                        ? ", most likely by the kernel for lack of memory"
                        : "");
    } else if (ending.cancelled_by && !summary->is_watch) {
        text_format(fail(summary, LEAKLOOP_ERROR),
                    "the run was cancelled by signal %d (%s), so loops may be missing",
                    ending.cancelled_by, strsignal(ending.cancelled_by));
    } else if (summary->checkers.errors > 0) {
        text_add(fail(summary, LEAKLOOP_ERROR), "a memory checker reported an invalid access");
    } else if (code != 0 && !accounted_for) {
        text_format(fail(summary, LEAKLOOP_ERROR), "the command failed with status %d%s", code,
                    summary->is_watch ? "" : ", and no verdict accounts for it");
    } else if (toll.signal) {
        text_format(fail(summary, LEAKLOOP_ERROR), "a process that %s was killed by signal %d (%s)",
                    toll.ran_loops ? "ran loops" : "a shell had started", toll.signal,
                    strsignal(toll.signal));
    } else if (toll.has_failed && !accounted_for) {
        text_add(fail(summary, LEAKLOOP_ERROR), "a program that is meant to run loops failed, and "
                                                "the shell that had started it went on");
    } else if (summary->set.loop_count + summary->set.fault_count == 0) {
        explain_no_loop(summary);
    } else if (summary->checkers.losses > 0) {
        text_add(fail(summary, LEAKLOOP_LEAK), "Valgrind found blocks that are definitely lost");
    }
}

leakloop_verdict summary_verdict(const summary *summary) {
    leakloop_verdict worst = summary->command_verdict;
    for (size_t i = 0; i < summary->report.entry_count; i++) {
        worst = worse_verdict(worst, summary->report.entries[i].counts_as);
    }
    return worst;
}

int summary_bisect_status(const summary *summary) {
    bool leaks = summary->command_verdict == LEAKLOOP_LEAK;
    bool is_sure = summary_verdict(summary) == LEAKLOOP_CLEAN;
    for (size_t i = 0; i < summary->report.entry_count; i++) {
        const entry *each = &summary->report.entries[i];
        leaks |= each->counts_as == LEAKLOOP_LEAK;
        is_sure &= !each->loop || each->loop->verdict != LEAKLOOP_INCONCLUSIVE;
    }
    return leaks ? LEAKLOOP_LEAK : is_sure ? LEAKLOOP_CLEAN : CANNOT_TELL;
}

void summary_release(summary *summary) {
    deaths_release(&summary->deaths);
    text_release(&summary->messages);
    text_release(&summary->command_fault);
}
