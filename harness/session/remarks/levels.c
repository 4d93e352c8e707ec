/* Remarks on levels that climb in a clean run. */
#include "base/loaded.h"
#include "base/used_pages.h"
#include "meters/children.h"
#include "session/remarks/parts.h"
#include "verdict/climbs.h"

#include <inttypes.h>
#include <unistd.h>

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

static void add_run(uintptr_t start, uintptr_t end, void *sum) {
    *(double *)sum += (double)(end - start);
}

typedef struct own_pages {
    int page_map;
    double bytes;
} own_pages;

static void add_own(uintptr_t start, uintptr_t end, void *context) {
    own_pages *own = context;
    used_pages_each(own->page_map, start, end, add_run, &own->bytes);
}

/* At most: leakloop's tables, and what its searches have brought in. */
static double own_memory(const session *session) {
    own_pages own = {used_pages_open(), (double)session->resident_from_searches};
    if (own.page_map >= 0) {
        pages_each(add_own, &own);
        close(own.page_map);
    }
    return own.bytes;
}

static void remark_on_resident(outcome *outcome) {
    enum { SMALLEST = 8 << 20 };
    const meter_state *state = state_of(&outcome->session, &rss_meter);
    sawtooth ascent = state ? highest_ascent(state->points, state->point_count) : (sawtooth){0};
    double least = SMALLEST + 2 * judged_growth(&outcome->session);
    ascent.height -= ascent.height < least ? 0 : own_memory(&outcome->session);
    if (ascent.height < least) {
        return;
    }
    text *remark = remark_begin(outcome, REMARK_RESIDENT_GROWTH);
    text_add(remark, "resident memory grew by ");
    text_add_quantity(remark, ascent.height, true);
    text_format(remark,
                " in %" PRIu64
                " iterations, with no leak on any meter. Small blocks that last may be "
                "keeping the allocator from reusing the room between them: copy them into one "
                "buffer, or try jemalloc or MALLOC_MMAP_THRESHOLD_=65536. Reading a mapped file "
                "looks the same",
                ascent.samples);
}

static void remark_on_copies(outcome *outcome) {
    if (state_of(&outcome->session, &children_meter) && children_copied() > 0) {
        text *remark = remark_begin(outcome, REMARK_RESIDENT_GROWTH);
        text_add(remark, "the private memory of child processes grew by ");
        text_add_quantity(remark, (double)children_copied(), true);
        text_add(remark,
                 " in copies of their parent's pages. A forked worker copies each page of "
                 "Python objects that it reads: keep a dataset in arrays or tensors, and not "
                 "in lists or dicts");
    }
}

void remark_on_levels(outcome *outcome) {
    const session *session = &outcome->session;
    bool is_said = outcome->remarks.of[REMARK_RELEASED_GROWTH].length > 0;
    for (size_t i = 0; !is_said && i < session->meter_count; i++) {
        remark_on_release(outcome, &session->meters[i]);
    }
    /* A checker keeps freed blocks back on purpose. */
    if (!under_sanitizer() && !under_valgrind()) {
        remark_on_resident(outcome);
        remark_on_copies(outcome);
    }
}
