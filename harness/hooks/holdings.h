/* The running totals of a meter whose acquisitions are rare enough to record under a lock. Starts
 * with only `meter` set. */
#ifndef LEAKLOOP_HOOKS_HOLDINGS_H
#define LEAKLOOP_HOOKS_HOLDINGS_H

#include "meters/meter.h"
#include "stacks/stacks.h"

typedef struct holdings {
    const meter *meter;
    _Atomic uint32_t loop; /* 0 between loops */
    uint32_t loops_begun;
    amount held, released;
    _Atomic bool tracing;
    _Atomic bool lost_count; /* for the meter to set when it has no memory for a record */
} holdings;

/* When and where something was acquired; kept with its record. */
typedef struct origin {
    uint32_t loop;
    stack_id stack;
    bool suppressed;
} origin;

/* May take a stack, so call it without the meter's lock. */
origin holdings_origin(const holdings *holdings);

/* The rest need the meter's lock. */

/* `change` is negative for a release. */
void holdings_count(holdings *holdings, origin origin, amount change);

void holdings_set_loop(holdings *holdings, bool running);
reading holdings_read(const holdings *holdings);

static inline bool holdings_is_current(const holdings *holdings, origin origin) {
    return origin.loop != 0 && origin.loop == holdings->loop;
}

#endif
