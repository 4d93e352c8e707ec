#include "cli/report/cause_words.h"

#include "cli/report/wording.h"
#include "cli/support/store.h"
#include "model/verdict_names.h"

#include <math.h>

enum { TARGETS_SHOWN = 5 };

static const char *word_place_after(const char *lead, const stack_frame *frame, arena *arena) {
    return frame ? store_format(arena, "%s%s", lead, word_place(frame, arena)) : "";
}

static bool speaks_for(const loop_result *loop, const leak_cause *cause,
                       const leak_finding *finding) {
    return finding->cause == (size_t)(cause - loop->causes);
}

static const char *manner_on(const loop_result *loop, const leak_cause *cause, meter_id meter) {
    const leak_finding *finding = finding_on(loop, meter);
    return finding && speaks_for(loop, cause, finding) ? finding_manner(finding->reason) : "";
}

static const char *word_share(const loop_result *loop, const leak_cause *cause, arena *arena) {
    double percent = round(100 * fmin(cause->share, 1));
    if (loop->cause_count == 1 || cause->share <= 0) {
        return "";
    }
    return percent < 1 ? " (under 1% of its growth)"
                       : store_format(arena, " (%.0f%% of its growth)", percent);
}

static const char *word_growth(const loop_result *loop, const leak_cause *cause, arena *arena) {
    const leak_finding *finding = finding_on(loop, cause->meter);
    if (finding && !strcmp(finding->reason, PEAK_REASON)) {
        return store_format(arena, "%s peaks at %s, of which this holds %s", cause->meter.name,
                            word_quantity(finding->rate.size, true, arena),
                            word_quantity(cause->rate.size, true, arena));
    }
    text words = {0};
    text_format(&words, "%s%s grows by %s%s%s",
                loop->verdict == LEAKLOOP_LEAK ? "" : "suspect: ", cause->meter.name,
                word_rate(cause->rate, cause->meter, arena), manner_on(loop, cause, cause->meter),
                word_share(loop, cause, arena));
    for (size_t i = 0; i < cause->also_count; i++) {
        meter_growth other = cause->also[i];
        text_format(&words, ", and %s by %s%s", other.meter.name,
                    word_rate(other.rate, other.meter, arena), manner_on(loop, cause, other.meter));
    }
    return store_text(arena, &words);
}

static const char *word_callers(const leak_cause *cause, arena *arena) {
    text words = {0};
    for (size_t i = 0; i < cause->caller_count; i++) {
        text_format(&words, "%s from %s", i ? "," : "called",
                    word_frame(&cause->callers[i], arena));
    }
    return store_text(arena, &words);
}

static void add_note(cause_words *words, const char *note, arena *arena) {
    words->notes = store_grow(arena, words->notes, words->note_count, sizeof note);
    words->notes[words->note_count++] = note;
}

static void add_notes(cause_words *words, const leak_finding *finding, arena *arena) {
    for (size_t i = 0; i < finding->target_count && i < TARGETS_SHOWN; i++) {
        leaked_target target = finding->targets[i];
        add_note(words, store_format(arena, "%.0f left behind: %s", target.count, target.name),
                 arena);
    }
    if (*finding->holder_note) {
        add_note(words, store_format(arena, "holders: %s", finding->holder_note), arena);
    }
}

cause_words word_cause(const loop_result *loop, const leak_cause *cause, arena *arena) {
    cause_words words = {
        .place = word_place_after("", cause->at, arena),
        .growth = store_format(arena, "%s%s%s", word_growth(loop, cause, arena),
                               *cause->pace ? "; " : "", cause->pace),
        .holder = cause->holder.text,
        .origin = word_place_after("the memory comes from ", cause->origin, arena),
        .inside =
            cause->inside ? store_format(arena, "inside %s", word_frame(cause->inside, arena)) : "",
        .callers = word_callers(cause, arena),
        .fix = *cause->holder.hint ? store_format(arena, "fix: %s", cause->holder.hint) : "",
    };
    if (*cause->process) {
        add_note(&words, store_format(arena, "in %s", cause->process), arena);
    }
    finding_list growing = growing_meters(loop);
    for (size_t i = 0; i < growing.count; i++) {
        if (speaks_for(loop, cause, &growing.items[i])) {
            add_notes(&words, &growing.items[i], arena);
        }
    }
    return words;
}

const char **cause_lines(cause_words words, arena *arena) {
    const char *const phrases[] = {words.place,  words.growth,  words.holder, words.origin,
                                   words.inside, words.callers, words.fix};
    enum { PHRASES = sizeof phrases / sizeof *phrases };
    const char **lines = store_array(arena, PHRASES + words.note_count + 1, sizeof *lines);
    size_t count = 0;
    for (size_t i = 0; i < PHRASES + words.note_count; i++) {
        const char *line = i < PHRASES ? phrases[i] : words.notes[i - PHRASES];
        if (*line) {
            lines[count++] = line;
        }
    }
    return lines;
}

const char *word_cause_briefly(const loop_result *loop, const leak_cause *cause, arena *arena) {
    return store_format(arena, "%s%s", word_growth(loop, cause, arena),
                        word_place_after(", at ", cause->at, arena));
}
