#include "cli/report/wording.h"

#include "cli/support/dates.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"
#include "model/verdict_names.h"

#include <ctype.h>

const char *word_quantity(double quantity, bool counts_bytes, arena *arena) {
    text words = {0};
    text_add_quantity(&words, quantity, counts_bytes);
    return store_text(arena, &words);
}

const char *word_rate(growth_rate rate, meter_id meter, arena *arena) {
    text words = {0};
    words_add_rate(&words, rate, meter);
    return store_text(arena, &words);
}

const char *word_frame(const stack_frame *frame, arena *arena) {
    text words = {0};
    words_add_frame(&words, frame);
    return store_text(arena, &words);
}

bool lane_is_a_label(const loop_result *loop, const char *lane) {
    for (size_t i = 0; i < loop->label_count; i++) {
        if (!strcmp(loop->labels[i].key, "lane") && !strcmp(loop->labels[i].value, lane)) {
            return true;
        }
    }
    return false;
}

const char *word_title(const loop_result *loop, const char *lane, arena *arena) {
    text title = {0};
    words_add_title(&title, loop, lane_is_a_label(loop, lane) ? "" : lane);
    return store_text(arena, &title);
}

static const char *word_leak(const loop_result *loop, arena *arena) {
    enum { CAUSES_NAMED = 3 };
    text summary = {0};
    for (size_t i = 0; i < loop->cause_count && i < CAUSES_NAMED; i++) {
        text_add(&summary, i > 0 ? "; " : "");
        words_add_cause_briefly(&summary, loop, &loop->causes[i]);
    }
    if (loop->cause_count > CAUSES_NAMED) {
        text_format(&summary, "; and %zu more", loop->cause_count - CAUSES_NAMED);
    }
    return store_text(arena, &summary);
}

const char *word_summary(const loop_result *loop, arena *arena) {
    if (loop->verdict == LEAKLOOP_CLEAN) {
        const char *proviso = reason_named(loop->reason) == REASON_ALLOWED
                                  ? ", with growth that is allowed"
                              : loop->suppressed_count > 0 ? ", with growth that is suppressed"
                                                           : "";
        return store_format(arena, "clean after %.0f iterations%s%s", loop->iterations, proviso,
                            loop->is_quick ? " (quick: it catches " QUICK_PROMISE ")" : "");
    }
    if (loop->verdict == LEAKLOOP_LEAK && loop->cause_count > 0) {
        return word_leak(loop, arena);
    }
    if (*loop->explanation) {
        return loop->explanation;
    }
    return *loop->reason ? loop->reason : "the result gives no reason";
}

const char *word_unmeasured(const char *meter, arena *arena) {
    return store_format(arena, "%s was not measured as thoroughly as when it leaked", meter);
}

void word_add_quick_count(text *out, size_t count) {
    if (count > 0) {
        text_format(out, "; %zu quick, catching " QUICK_PROMISE, count);
    }
}

const char *word_counts(const report *report, arena *arena) {
    text counts = {0};
    for (category each = 0; each < CATEGORIES; each++) {
        size_t count = report->categories[each];
        const char *name = category_name(each);
        bool is_noun = each == CATEGORY_ERROR || each == CATEGORY_LEAK;
        if (count > 0) {
            text_format(&counts, "%s%zu %c%s%s", counts.length ? ", " : "", count, tolower(*name),
                        name + 1, is_noun ? plural(count) : "");
        }
    }
    word_add_quick_count(&counts, report->quick_count);
    return store_text(arena, &counts);
}

const char *word_run(const recorded_run *run, arena *arena) {
    return store_format(arena, "%s (%s)", run->commit, date_day(run->date, arena));
}
