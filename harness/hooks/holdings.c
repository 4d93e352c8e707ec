#include "hooks/holdings.h"

origin holdings_origin(const holdings *holdings) {
    uint32_t loop = holdings->loop;
    stack_id stack =
        holdings->tracing || holdings->is_peak_watched ? stack_take(holdings) : NO_STACK;
    return (origin){loop, stack, stack_is_suppressed(stack)};
}

void holdings_count(holdings *holdings, origin origin, amount change) {
    holdings->has_changed = true;
    if (!holdings_is_current(holdings, origin)) {
        holdings->released = amount_minus(holdings->released, change);
        return;
    }
    stack_count(origin.stack, change, origin.suppressed);
    if (!origin.suppressed) {
        holdings->held = amount_plus(holdings->held, change);
        peak_by_stack_count(&holdings->peak_by_stack, origin.stack, change.size);
    }
    if (holdings->held.size - holdings->released.size > holdings->peak) {
        holdings->peak = holdings->held.size - holdings->released.size;
        peak_by_stack_reach(&holdings->peak_by_stack);
    }
}

reading holdings_read(holdings *holdings) {
    reading reading = {.held = holdings->held,
                       .released = holdings->released,
                       .peak = holdings->peak,
                       .peak_by_stack = &holdings->peak_by_stack};
    holdings->peak = holdings->held.size - holdings->released.size;
    return reading;
}

void holdings_set_loop(holdings *holdings, bool running) {
    holdings->loop = running ? ++holdings->loops_begun : 0;
    holdings->held = holdings->released = (amount){0, 0};
    holdings->tracing = holdings->exhausted = holdings->lost_count = false;
    holdings->smallest_refused = holdings->peak = 0;
    holdings->is_peak_watched = false;
    peak_by_stack_forget(&holdings->peak_by_stack);
    holdings->has_changed = true;
}

reading holdings_add_mishaps(holdings *holdings, reading reading) {
    reading.refused =
        LOAD(holdings->smallest_refused) ? atomic_exchange(&holdings->smallest_refused, 0) : 0;
    reading.exhausted = LOAD(holdings->exhausted) && atomic_exchange(&holdings->exhausted, false);
    reading.fault = holdings->lost_count ? NO_MEMORY_FOR_RECORDS : NULL;
    return reading;
}
