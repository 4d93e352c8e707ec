/* Remarks on levels that climb in a clean run. */
#include "base/loaded.h"
#include "session/remarks/parts.h"
#include "verdict/climbs.h"

#include <inttypes.h>

static const stack_series *stack_with_highest_sawtooth(const meter_state *state) {
    const stack_series *found = NULL;
    double highest = 0;
    for (const stack_series *each = state->history.stacks; each; each = each->next) {
        double height = each->part ? highest_sawtooth(&each->part->live).height : 0;
        found = height > highest ? each : found;
        highest = height > highest ? height : highest;
    }
    return found;
}

static void remark_on_release(outcome *outcome, const meter_state *state) {
    enum { SMALLEST = 64 * 1024 };
    sawtooth sawtooth = highest_sawtooth(&state->history.evidence.net);
    if (state->meter->unit != LEAKLOOP_BYTES || sawtooth.height < SMALLEST) {
        return;
    }
    /* A level also falls as what is counted gives way to what is left out. */
    const stack_series *highest = stack_with_highest_sawtooth(state);
    if (highest && highest->is_left_out) {
        return;
    }
    /* What no collection left standing was garbage, or lay on the interpreter's free lists. */
    if (highest && state->meter == &heap_meter && outcome->timeline &&
        outcome->timeline->collected_at &&
        (double)highest->surest_top < highest_sawtooth(&highest->part->live).height / 4) {
        return;
    }
    text *remark = remark_begin_with_rate(outcome, REMARK_RELEASED_GROWTH, state->meter, "grew",
                                          sawtooth.height / (double)sawtooth.samples);
    remark_add_origin(remark, highest ? highest->stack : NULL);
    text_format(remark, " for about %" PRIu64 " iterations, to ", sawtooth.samples);
    text_add_quantity(remark, sawtooth.height, true);
    text_add(remark, ", and was then let go. Keep less of it to lower the peak; if it is a sum of "
                     "losses, detach them");
}

static double judged_growth(const session *session) {
    double sum = 0;
    for (size_t i = 0; i < session->meter_count; i++) {
        const meter_state *each = &session->meters[i];
        bool is_of_host =
            each->meter == &heap_meter || each->meter == &mmap_meter || each->meter->is_of_reserves;
        sum += is_of_host ? (double)each->peak_at_samples : 0;
    }
    return sum;
}

static text *remark_on_ascent(outcome *outcome, const meter *meter, double explained) {
    enum { SMALLEST = 8 << 20 };
    const meter_state *state = state_of(&outcome->session, meter);
    sawtooth ascent = state ? highest_ascent(state->points, state->point_count) : (sawtooth){0};
    /* A checker keeps freed blocks back on purpose. */
    if (ascent.height < SMALLEST + 2 * explained || under_sanitizer() || under_valgrind()) {
        return NULL;
    }
    text *remark = remark_begin(outcome, REMARK_RESIDENT_GROWTH);
    text_add(remark,
             meter == &rss_meter ? "resident memory" : "the private memory of child processes");
    text_add(remark, " grew by ");
    text_add_quantity(remark, ascent.height, true);
    text_format(remark, " in %" PRIu64 " iterations, with no leak on any meter. ", ascent.samples);
    return remark;
}

void remark_on_levels(outcome *outcome) {
    const session *session = &outcome->session;
    bool is_said = outcome->remarks.of[REMARK_RELEASED_GROWTH].length > 0;
    for (size_t i = 0; !is_said && i < session->meter_count; i++) {
        remark_on_release(outcome, &session->meters[i]);
    }
    text *remark = remark_on_ascent(outcome, &rss_meter, judged_growth(session));
    if (remark) {
        text_add(remark, "Small blocks that last may be keeping the allocator from reusing the "
                         "room between them: copy them into one buffer, or try jemalloc or "
                         "MALLOC_MMAP_THRESHOLD_=65536. Reading a mapped file looks the same");
    }
    remark = remark_on_ascent(outcome, &children_meter, 0);
    if (remark) {
        text_add(remark, "A forked worker copies each page of Python objects that it reads: keep a "
                         "dataset in arrays or tensors, and not in lists or dicts");
    }
}
