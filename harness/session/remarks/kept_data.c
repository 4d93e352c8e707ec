/* Remarks on what a program keeps on purpose. */
#include "explain/reserves.h"
#include "session/remarks/parts.h"
#include "verdict/watch_policy.h"

/* Less than a pointer an iteration is not worth a remark on a whole program. */
enum { FEWEST_BYTES = 8 };

/* A free list may hand a kept item to any line, but a container grows where it is filled. */
static const stack_series *most_telling(const meter_state *state) {
    const stack_series *found = state->assessment.attribution.shares->of_stack;
    double fastest = 0;
    for (const stack_series *each = state->history.stacks; each; each = each->next) {
        double growth =
            stack_series_kind(each) == REGROWING_SOURCE ? *stack_series_drift(each).growth : 0;
        found = growth > fastest ? each : found;
        fastest = growth > fastest ? growth : fastest;
    }
    return found;
}

/* Growth since the last collection may be garbage, or a free list. */
static double growth_of_data(const attribution *blamed, bool has_collected) {
    double sum = 0;
    for (const share *each = blamed->shares; each < blamed->shares + blamed->count; each++) {
        bool is_in_doubt = has_collected && each->of_stack->surest_growth < *each->growth / 2;
        sum += is_in_doubt ? 0 : *each->growth;
    }
    return sum;
}

/* As are the host's objects for arrays that pile up on a device. */
static bool is_part_of_cause(const outcome *outcome, const frame *origin) {
    const cause *each = outcome->findings ? outcome->causes : NULL;
    while (each && !frames_are_one_place(origin, &each->origin) &&
           !frames_are_one_place(origin, &each->location.at)) {
        each = each->next;
    }
    return each;
}

static void remark_on_slow_growth(outcome *outcome, const meter_state *state) {
    double growth =
        growth_of_data(&state->assessment.attribution, outcome->timeline->collected_at) -
        watch_replaced_growth(&state->history);
    if (state->assessment.status != ALLOWED || growth < FEWEST_BYTES ||
        state->assessment.is_excused) {
        return;
    }
    arena scratch = {0};
    frame origin = origin_of_stack(most_telling(state)->stack, true, &scratch);
    if (!is_part_of_cause(outcome, &origin)) {
        text *remark =
            remark_begin_with_rate(outcome, REMARK_SLOW_GROWTH, state->meter, "grows", growth);
        remark_add_place(remark, &origin);
        text_add(remark, ", which comes to ");
        text_add_quantity(remark, growth * 1e6, true);
        text_add(remark, " in a million steps. If that matters, release it or keep less");
    }
    arena_release(&scratch);
}

static void remark_on_bounds(outcome *outcome, const meter_state *state) {
    const stack_series *largest = NULL;
    double growth = 0;
    for (const stack_series *each = state->history.stacks; each; each = each->next) {
        if (((const stack *)each->stack)->is_bounded) {
            growth += (double)each->held.size /
                      (double)(outcome->session.iterations - each->held_since + 1);
            largest = largest && largest->held.size >= each->held.size ? largest : each;
        }
    }
    if (!largest || growth <= (outcome->timeline ? FEWEST_BYTES : 0)) {
        return;
    }
    arena scratch = {0};
    frame origin = origin_of_stack(largest->stack, true, &scratch);
    if (!is_part_of_cause(outcome, &origin)) {
        text *remark =
            remark_begin_with_rate(outcome, REMARK_BOUNDED_GROWTH, state->meter, "grows", growth);
        remark_add_place(remark, &origin);
        text_add(remark, " in ");
        text_add_printable(remark, outcome->session.bounded_by ? outcome->session.bounded_by
                                                               : "a bounded container");
        text_add(remark, ". Make sure that there is room for it");
    }
    arena_release(&scratch);
}

static void remark_on_reserve(outcome *outcome) {
    filling filling = touched_filling(NULL);
    if (filling.growth < FEWEST_BYTES) {
        return;
    }
    text *remark = remark_begin_with_rate(outcome, REMARK_BOUNDED_GROWTH, &touched_meter, "grows",
                                          filling.growth);
    remark_add_origin(remark, filling.stack);
    text_add(remark, " in reserved room: ");
    reserve_add_use(remark, &filling);
    text_format(remark,
                ", and it is full in %.0f more steps. Make sure that it is reset or wraps "
                "by then, and that it fits when full",
                filling.iterations_left);
}

void remark_on_kept_data(outcome *outcome) {
    const meter_state *heap = heap_state_of(&outcome->session);
    const meter_state *touched = state_of(&outcome->session, &touched_meter);
    if (heap) {
        remark_on_bounds(outcome, heap);
    }
    if (heap && outcome->timeline) {
        remark_on_slow_growth(outcome, heap);
    }
    if (touched && outcome->timeline && touched->assessment.status <= ALLOWED) {
        remark_on_reserve(outcome);
    }
}
