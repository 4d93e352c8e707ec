#include "cli/report/wording.h"

#include "cli/report/cause_words.h"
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
    const char *size = word_quantity(rate.size, meter.counts_bytes, arena);
    if (!meter.counts_bytes || rate.blocks < 0.0005) {
        return store_format(arena, "%s per iteration", size);
    }
    const char *blocks = word_quantity(rate.blocks, false, arena);
    return store_format(arena, "%s in %s block%s per iteration", size, blocks,
                        strcmp(blocks, "1") ? "s" : "");
}

const char *word_frame(const stack_frame *frame, arena *arena) {
    const char *function = *frame->function ? frame->function : "?";
    if (*frame->file) {
        return store_format(arena, "%s (%s:%.0f)", function, frame->file, frame->line);
    }
    return *frame->module ? store_format(arena, "%s (%s+%s)", function,
                                         last_component(frame->module), frame->offset)
                          : function;
}

const char *word_place(const stack_frame *frame, arena *arena) {
    enum { LONGEST_SOURCE = 200 };
    if (!*frame->file) {
        return word_frame(frame, arena);
    }
    const char *line = store_format(arena, "%s:%.0f", frame->file, frame->line);
    if (*frame->source) {
        return store_format(arena, "%s  %s", line,
                            store_shortened(arena, frame->source, LONGEST_SOURCE));
    }
    return *frame->function ? store_format(arena, "%s  in %s", line, frame->function) : line;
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
    const char *separator = " [";
    text_add(&title, *loop->id.name ? loop->id.name : "(no name)");
    for (size_t i = 0; i < loop->label_count; i++) {
        text_format(&title, "%s%s=%s", separator, loop->labels[i].key, loop->labels[i].value);
        separator = ", ";
    }
    if (*lane && !lane_is_a_label(loop, lane)) {
        text_format(&title, "%slane=%s", separator, lane);
        separator = ", ";
    }
    text_add(&title, *separator == ',' ? "]" : "");
    if (loop->id.occurrence > 1) {
        text_format(&title, " #%zu", loop->id.occurrence);
    }
    return store_text(arena, &title);
}

static const char *word_leak(const loop_result *loop, arena *arena) {
    enum { CAUSES_NAMED = 3 };
    text summary = {0};
    for (size_t i = 0; i < loop->cause_count && i < CAUSES_NAMED; i++) {
        text_add(&summary, i > 0 ? "; " : "");
        text_add(&summary, word_cause_briefly(loop, &loop->causes[i], arena));
    }
    if (loop->cause_count > CAUSES_NAMED) {
        text_format(&summary, "; and %zu more", loop->cause_count - CAUSES_NAMED);
    }
    return store_text(arena, &summary);
}

const char *word_summary(const loop_result *loop, arena *arena) {
    if (loop->verdict == LEAKLOOP_CLEAN) {
        const char *proviso = !strcmp(loop->reason, "allowed") ? ", with growth that is allowed"
                              : loop->suppressed_count > 0     ? ", with growth that is suppressed"
                                                               : "";
        return store_format(arena, "clean after %.0f iterations%s%s", loop->iterations, proviso,
                            loop->is_quick ? " (quick: it catches " QUICK_PROMISE ")" : "");
    }
    if (loop->verdict == LEAKLOOP_LEAK && loop->cause_count > 0) {
        return word_leak(loop, arena);
    }
    if (*loop->explanation) {
        return store_format(arena, "%.*s", (int)strcspn(loop->explanation, "\n"),
                            loop->explanation);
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
