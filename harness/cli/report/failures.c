#include "cli/report/failures.h"

#include "cli/report/wording.h"
#include "cli/support/store.h"

static bool has_failed_inside(const entry *entry, const char *run) {
    const loop_result *loop = entry->loop;
    return loop && loop->verdict != LEAKLOOP_CLEAN && !loop->is_excused &&
           !is_expected_leak(loop) && !strcmp(loop->run, run);
}

bool failures_are_accounted_for(const report *report, const char *run) {
    for (size_t i = 0; i < report->entry_count; i++) {
        if (report->entries[i].counts_as != LEAKLOOP_CLEAN &&
            has_failed_inside(&report->entries[i], run)) {
            return true;
        }
    }
    return false;
}

bool failure_is_error(const report *report, const command_outcome *outcome) {
    return (outcome->verdict != LEAKLOOP_CLEAN && outcome->verdict != LEAKLOOP_LEAK) ||
           (command_has_failed(outcome) && !failures_are_accounted_for(report, outcome->run));
}

static const char *cure_for(const report *report, const char *run) {
    for (size_t i = 0; i < report->entry_count; i++) {
        const entry *each = &report->entries[i];
        if (has_failed_inside(each, run)) {
            return each->loop->verdict == LEAKLOOP_LEAK
                       ? "perhaps only because of a known leak. Give --baseline to `leakloop run` "
                         "too, so that such a leak passes inside the program"
                       : "perhaps only because of an inconclusive loop. Give --allow-inconclusive "
                         "to `leakloop run` too, so that it passes inside the program";
        }
    }
    return "and no verdict accounts for it";
}

static void add(report *report, leakloop_verdict verdict, const char *subject, const char *lane,
                const char *cause) {
    const char *title =
        *lane ? store_format(report->arena, "%s [lane=%s]", subject, lane) : subject;
    report_add_other(report, verdict == LEAKLOOP_LEAK ? CATEGORY_LEAK : CATEGORY_ERROR, verdict,
                     title, cause);
}

static void add_command(report *report, const command_outcome *outcome, const char *lane) {
    arena *arena = report->arena;
    const char *subject = store_format(arena, "$ %s", outcome->command);
    if (outcome->verdict != LEAKLOOP_CLEAN) {
        add(report, outcome->verdict == LEAKLOOP_LEAK ? LEAKLOOP_LEAK : LEAKLOOP_ERROR, subject,
            lane, *outcome->message ? outcome->message : "the command failed");
    }
    if ((outcome->verdict == LEAKLOOP_CLEAN || outcome->verdict == LEAKLOOP_LEAK) &&
        failure_is_error(report, outcome)) {
        const char *what =
            outcome->exit_status
                ? store_format(arena, "the command failed with status %.0f", outcome->exit_status)
                : "one of the command's programs failed";
        add(report, LEAKLOOP_ERROR, subject, lane,
            store_format(arena, "%s, %s", what, cure_for(report, outcome->run)));
    }
}

void failures_add(report *report, const result_set *set, const char *lane) {
    for (size_t i = 0; i < set->fault_count; i++) {
        add(report, LEAKLOOP_ERROR, set->faults[i].path, lane, set->faults[i].cause);
    }
    for (size_t i = 0; i < set->command_count; i++) {
        add_command(report, &set->commands[i], lane);
    }
    for (size_t i = 0; i < set->unchecked_count; i++) {
        report_add_unchecked(report, &set->unchecked[i], lane);
    }
}
