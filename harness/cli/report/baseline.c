#include "cli/report/baseline.h"

#include "cli/report/peaks.h"
#include "cli/report/wording.h"
#include "cli/report/worsening.h"
#include "cli/support/store.h"

static void compare_leaks(report *report, entry *entry, const loop_result *before) {
    const char *how = worsening(entry->loop, before, report->arena);
    const char *news = how ? NULL : unjudged_news(entry->loop, before);
    entry->category = how ? CATEGORY_WORSE : news ? CATEGORY_INCONCLUSIVE : CATEGORY_KNOWN;
    entry->counts_as = how                                    ? LEAKLOOP_LEAK
                       : news && !report->allows_inconclusive ? LEAKLOOP_INCONCLUSIVE
                                                              : LEAKLOOP_CLEAN;
    if (how) {
        report_add_fact(report, entry, "What changed", how);
    } else if (news) {
        report_add_fact(
            report, entry, "New beside the known leak",
            store_format(report->arena, "%s, which the loop has not judged. %s", news,
                         entry->loop->is_excused
                             ? "Fix or suppress the known leak to see more"
                             : "With `leakloop run --baseline` it goes on until it has"));
    } else if (was_cut_short(entry->loop)) {
        entry->caveat =
            store_format(report->arena,
                         "the loop stopped after %.0f iterations, too few to rule out another leak",
                         entry->loop->iterations);
    }
}

static void compare(report *report, entry *entry, const loop_result *before) {
    bool leaked = before && before->verdict == LEAKLOOP_LEAK;
    if (entry->category == CATEGORY_CLEAN && before && before->verdict == LEAKLOOP_CLEAN) {
        peaks_compare(report, entry, before);
        return;
    }
    if (entry->category == CATEGORY_LEAK && leaked) {
        compare_leaks(report, entry, before);
    } else if (entry->category == CATEGORY_LEAK) {
        entry->category = CATEGORY_NEW;
    } else if (entry->category == CATEGORY_CLEAN && leaked) {
        const char *meter = unmeasured_leak(entry->loop, before);
        entry->category = meter ? CATEGORY_MISSING : CATEGORY_FIXED;
        entry->summary = meter ? word_unmeasured(meter, report->arena) : entry->summary;
    }
    if (leaked && (entry->category == CATEGORY_KNOWN || entry->category == CATEGORY_FIXED)) {
        peaks_compare(report, entry, before);
    }
    if (entry->category != CATEGORY_CLEAN && entry->category != CATEGORY_EXPECTED) {
        report_add_fact(report, entry, "In the baseline",
                        before ? word_summary(before, report->arena) : "no such loop");
    }
}

void baseline_compare(report *report, const result_set *baseline) {
    report->has_baseline = true;
    for (size_t i = 0; i < report->entry_count; i++) {
        entry *entry = &report->entries[i];
        compare(report, entry, result_set_find(baseline, entry->loop->id));
    }
}

const result_fault *baseline_fault(const result_set *baseline, const result_fault *after) {
    for (size_t i = after ? (size_t)(after - baseline->faults) + 1 : 0; i < baseline->fault_count;
         i++) {
        if (baseline->faults[i].is_unreadable) {
            return &baseline->faults[i];
        }
    }
    return NULL;
}

void baseline_add_the_rest(report *report, const result_set *current, const result_set *baseline) {
    arena *arena = report->arena;
    for (size_t i = 0; i < baseline->loop_count; i++) {
        const loop_result *before = &baseline->loops[i];
        if (!result_set_find(current, before->id) && !result_set_skips(current, before->id)) {
            entry *missing = report_add_missing(report, before, "");
            report_add_fact(report, missing, "In the baseline", word_summary(before, arena));
        }
    }
    for (const result_fault *fault = NULL; (fault = baseline_fault(baseline, fault));) {
        report_add_other(report, CATEGORY_ERROR, LEAKLOOP_ERROR, fault->path,
                         store_format(arena, "in the baseline, %s", fault->cause));
    }
}
