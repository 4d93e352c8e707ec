/* The running totals of a meter whose acquisitions are rare enough to record under a lock. They own
 * the stacks that are taken for them. Start as {0}. */
#ifndef LEAKLOOP_HOOKS_HOLDINGS_H
#define LEAKLOOP_HOOKS_HOLDINGS_H

#include "base/lock.h"
#include "base/own_work.h"
#include "model/reading.h"
#include "stacks/peak_by_stack.h"

typedef struct holdings {
    _Atomic uint32_t loop; /* 0 between loops */
    uint32_t loops_begun;
    amount held, released;
    int64_t peak; /* since the last reading */
    peak_by_stack peak_by_stack;
    _Atomic bool tracing, is_peak_watched, has_changed;
    /* For the meter to set, as in a reading. */
    _Atomic int64_t smallest_refused;
    _Atomic bool exhausted, lost_count;
} holdings;

/* Those of libc's calls. */
typedef struct guarded_holdings {
    holdings totals;
    lock guard;
    reading last_reading;
} guarded_holdings;

/* When and where something was acquired; kept with its record. */
typedef struct origin {
    uint32_t loop;
    stack_id stack;
    bool suppressed;
} origin;

/* May take a stack, so call it without the meter's lock. */
origin holdings_origin(const holdings *holdings);

/* Adds what has gone wrong since the last call. */
reading holdings_add_mishaps(holdings *holdings, reading reading);

/* The rest need the meter's lock. */

/* `change` is negative for a release. */
void holdings_count(holdings *holdings, origin origin, amount change);

void holdings_set_loop(holdings *holdings, bool running);

reading holdings_read(holdings *holdings);

static inline bool holdings_is_current(const holdings *holdings, origin origin) {
    return origin.loop != 0 && origin.loop == holdings->loop;
}

#endif
