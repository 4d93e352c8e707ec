/* What each stack held when a level was last at its peak. Reaching a peak costs one increment: a
 * stack notes what it held only when it next changes. Starts as {0}. */
#ifndef LEAKLOOP_STACKS_SUMMIT_H
#define LEAKLOOP_STACKS_SUMMIT_H

#include "stacks/stacks.h"

typedef struct summit {
    _Atomic uint64_t peaks;
    stack *_Atomic newest;
} summit;

/* These two are for any thread, from inside an interposed call. Count before a peak is reached. */
void summit_count(summit *summit, stack_id id, int64_t change);

static inline void summit_reach(summit *summit) {
    atomic_fetch_add_explicit(&summit->peaks, 1, memory_order_relaxed);
}

enum { PEAK_SHARES = 8 };

typedef struct peak_share {
    const stack *stack; /* NULL past the last */
    int64_t size;
} peak_share;

/* The rest is for the loop's thread. The largest come first. */
void summit_list(const summit *summit, peak_share shares[PEAK_SHARES]);

/* The stacks then hold nothing. */
void summit_empty(summit *summit);

/* For a new loop, whose stacks are others. */
static inline void summit_forget(summit *summit) { summit->newest = (stack *)NULL; }

#endif
