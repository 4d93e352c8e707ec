#include "cli/report/peaks.h"

#include "cli/report/wording.h"
#include "cli/support/store.h"
#include "model/options.h"
#include "model/verdict_names.h"

/* An interpreter's small objects come and go by less than the first. */
enum { SMALLEST_RISE = 1024, SMALLEST_LISTED = 4096 };
static const double LARGE_CHANGE = 1.25;

static bool is_large_change(double low, double high) {
    return high >= LARGE_CHANGE * low && high - low >= SMALLEST_LISTED;
}

static category category_of(const report *report, double now, double before) {
    if (report->has_peak_margin && now > before * (1 + report->peak_margin) &&
        now - before >= SMALLEST_RISE) {
        return CATEGORY_PEAK;
    }
    return is_large_change(before, now)   ? CATEGORY_JUMPED
           : is_large_change(now, before) ? CATEGORY_FELL
                                          : CATEGORY_CLEAN;
}

static const char *word_change(const meter_record *now, double before, arena *arena) {
    return store_format(arena, "the peak of %s went from %s to %s", now->meter.name,
                        word_quantity(before, true, arena), word_quantity(now->peak, true, arena));
}

static void describe(report *report, entry *entry, const meter_record *now, double before,
                     category category) {
    arena *arena = report->arena;
    const char *change = word_change(now, before, arena);
    if (entry->loop->verdict == LEAKLOOP_LEAK) {
        entry->category = category == CATEGORY_PEAK ? CATEGORY_WORSE : entry->category;
        report_add_fact(report, entry, "What changed", change);
        return;
    }
    if (entry->category != CATEGORY_CLEAN) {
        report_add_fact(report, entry, "Also",
                        category < entry->category ? entry->summary : change);
    }
    if (category < entry->category) {
        entry->category = category;
        entry->summary = change;
    }
    for (size_t i = 0; category != CATEGORY_FELL && i < now->peak_line_count; i++) {
        const peak_line *line = &now->peak_lines[i];
        text words = {0};
        text_format(&words, "%s from ", word_quantity(line->bytes, true, arena));
        words_add_place(&words, &line->at);
        report_add_fact(report, entry, "At the peak", store_text(arena, &words));
    }
    if (category == CATEGORY_PEAK && now->peak_line_count == 0) {
        report_add_fact(report, entry, "For the lines",
                        "run the loop with a --peak-limit below that");
    }
}

void peaks_compare(report *report, entry *entry, const loop_result *before) {
    const loop_result *loop = entry->loop;
    /* A quick loop has seen fewer iterations, so only its own rise says anything. */
    if (before->is_quick && !loop->is_quick) {
        if (report->has_peak_margin && entry->category == CATEGORY_CLEAN) {
            entry->category = CATEGORY_MISSING;
            entry->summary = "its peak is not compared, since the baseline's loop was quick";
        }
        return;
    }
    bool may_fall = loop->is_quick == before->is_quick && before->verdict == LEAKLOOP_CLEAN;
    for (size_t i = 0; i < loop->meter_count; i++) {
        const meter_record *now = &loop->meters[i], *was = meter_record_of(before, now->meter);
        if (was && now->is_judged && now->meter.counts_bytes && meter_has_peak(now->meter.name)) {
            /* A leak's peak depends on how long its loop ran. */
            double leaked = finding_on(loop, now->meter) ? now->final - was->final : 0;
            category category = category_of(report, now->peak - leaked, was->peak);
            if (category != CATEGORY_CLEAN && (category != CATEGORY_FELL || may_fall)) {
                describe(report, entry, now, was->peak, category);
            }
            entry->counts_as = category == CATEGORY_PEAK ? LEAKLOOP_LEAK : entry->counts_as;
        }
    }
}

bool peaks_take_margin(report *report, const char *value, bool has_baseline, text *error) {
    static const unit percent[] = {{"% ", 1}, {0}};
    report->has_peak_margin = value != NULL;
    if (value && !quantity_parse(value, percent, &report->peak_margin)) {
        text_add(error, "--peak-margin is ");
        text_add_quoted(error, value);
        text_add(error, ", but must be a percentage, such as 20");
    } else if (value && !has_baseline) {
        text_add(error, "--peak-margin needs a --baseline to compare with");
    }
    report->peak_margin /= 100;
    return error->length == 0;
}
