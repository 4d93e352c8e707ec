/* What each stack held when a level was last at its peak. Reaching a peak costs one increment: a
 * stack notes what it held only when it next changes. Starts as {0}. */
#ifndef LEAKLOOP_STACKS_PEAK_BY_STACK_H
#define LEAKLOOP_STACKS_PEAK_BY_STACK_H

#include "stacks/stacks.h"

typedef struct peak_by_stack {
    _Atomic uint64_t peaks;
    stack *_Atomic newest;
} peak_by_stack;

/* These two are for any thread, from inside an interposed call. Count before a peak is reached. */
void peak_by_stack_count(peak_by_stack *peak_by_stack, stack_id id, int64_t change);

static inline void peak_by_stack_reach(peak_by_stack *peak_by_stack) {
    atomic_fetch_add_explicit(&peak_by_stack->peaks, 1, memory_order_relaxed);
}

enum { PEAK_SHARES = 8 };

typedef struct peak_share {
    const stack *stack; /* NULL past the last */
    int64_t size;
} peak_share;

/* The rest is for the loop's thread. The largest come first. */
void peak_by_stack_list(const peak_by_stack *peak_by_stack, peak_share shares[PEAK_SHARES]);

/* The stacks then hold nothing. */
void peak_by_stack_empty(peak_by_stack *peak_by_stack);

/* For a new loop, whose stacks are others. */
static inline void peak_by_stack_forget(peak_by_stack *peak_by_stack) {
    peak_by_stack->newest = (stack *)NULL;
}

#endif
