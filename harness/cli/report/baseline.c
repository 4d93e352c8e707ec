#include "cli/report/baseline.h"

#include "cli/report/wording.h"
#include "cli/report/worsening.h"
#include "cli/support/store.h"

static void compare(report *report, entry *entry, const loop_result *before) {
    bool leaked = before && before->verdict == LEAKLOOP_LEAK;
    if (entry->standing == STANDING_LEAK && leaked) {
        const char *how = worsening(entry->loop, before, report->arena);
        entry->standing = how ? STANDING_WORSE : STANDING_KNOWN;
        entry->counts_as = how ? LEAKLOOP_LEAK : LEAKLOOP_CLEAN;
        if (how) {
            report_add_fact(report, entry, "What changed", how);
        } else if (was_cut_short(entry->loop)) {
            entry->caveat = store_format(
                report->arena,
                "the loop stopped after %.0f iterations, too few to rule out another leak",
                entry->loop->iterations);
        }
    } else if (entry->standing == STANDING_LEAK) {
        entry->standing = STANDING_NEW;
    } else if (entry->standing == STANDING_CLEAN && leaked) {
        const char *meter = unmeasured_leak(entry->loop, before);
        entry->standing = meter ? STANDING_MISSING : STANDING_FIXED;
        entry->summary = meter ? word_unmeasured(meter, report->arena) : entry->summary;
    }
    if (entry->standing != STANDING_CLEAN && entry->standing != STANDING_EXPECTED) {
        report_add_fact(report, entry, "In the baseline",
                        before ? word_summary(before, report->arena) : "no such loop");
    }
}

void baseline_compare(report *report, const result_set *current, const result_set *baseline) {
    arena *arena = report->arena;
    report->has_baseline = true;
    for (size_t i = 0; i < report->entry_count; i++) {
        entry *entry = &report->entries[i];
        compare(report, entry, result_set_find(baseline, entry->loop->id));
    }
    for (size_t i = 0; i < baseline->loop_count; i++) {
        const loop_result *before = &baseline->loops[i];
        if (!result_set_find(current, before->id)) {
            entry *missing = report_add_missing(report, before, "");
            report_add_fact(report, missing, "In the baseline", word_summary(before, arena));
        }
    }
    /* That the baseline's own run failed is not this run's fault; a file that is lost to it is. */
    for (size_t i = 0; i < baseline->fault_count; i++) {
        const result_fault *fault = &baseline->faults[i];
        if (fault->is_unreadable) {
            report_add_other(report, STANDING_ERROR, LEAKLOOP_ERROR, fault->path,
                             store_format(arena, "in the baseline, %s", fault->cause));
        }
    }
}
