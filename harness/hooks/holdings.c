#include "hooks/holdings.h"

#include "meters/faults.h"

origin holdings_origin(const holdings *holdings) {
    uint32_t loop = holdings->loop;
    stack_id stack = holdings->tracing ? stack_take(holdings->meter) : NO_STACK;
    return (origin){loop, stack, stack_is_suppressed(stack)};
}

void holdings_count(holdings *holdings, origin origin, amount change) {
    if (!holdings_is_current(holdings, origin)) {
        holdings->released = amount_minus(holdings->released, change);
        return;
    }
    stack_count(origin.stack, change, origin.suppressed);
    if (!origin.suppressed) {
        holdings->held = amount_plus(holdings->held, change);
    }
}

void holdings_set_loop(holdings *holdings, bool running) {
    holdings->loop = running ? ++holdings->loops_begun : 0;
    holdings->held = holdings->released = (amount){0, 0};
    holdings->tracing = holdings->lost_count = false;
}

reading holdings_read(const holdings *holdings) {
    return (reading){.held = holdings->held,
                     .released = holdings->released,
                     .fault = holdings->lost_count ? NO_MEMORY_FOR_RECORDS : NULL};
}
