/* The distinct call stacks seen in this loop, each with what it holds. Shared by all meters. */
#ifndef LEAKLOOP_STACKS_STACKS_H
#define LEAKLOOP_STACKS_STACKS_H

#include "base/amount.h"
#include "stacks/modules.h"

#include <stdbool.h>

typedef uint16_t stack_id;
enum { NO_STACK = 0 };

/* So many stacks in an iteration would cost more than a small iteration does. */
enum { BUSY_CALLS = 64 };

typedef struct stack {
    const void *owner; /* the record of a meter that took it */
    size_t depth;
    const location *frames;                   /* return addresses, innermost first */
    const struct frame *const *python_frames; /* the callers of those */
    size_t python_depth;
    const struct stack *twin_of; /* if set, this one counts the regrown blocks of that one again */
    tally counted, suppressed;
    struct stack_peak_by_stack { /* for peak_by_stack.c */
        struct stack *older;
        _Atomic int64_t size, size_at_peak;
        _Atomic uint64_t peaks_seen;
        _Atomic bool is_listed;
    } peak_by_stack;
    _Atomic bool has_held;      /* anything, at a sample */
    _Atomic bool has_regrown;   /* one of its blocks has taken the place of a smaller one */
    bool is_bounded;            /* the reason for the next, if it is no suppression */
    _Atomic bool is_suppressed; /* decides where later acquisitions go */
} stack;

/* The first four are for any thread, from inside any interposed call. */

/* Returns NO_STACK if stacks are not being taken, or there is no room for another. */
stack_id stack_take(const void *owner);
bool stack_is_suppressed(stack_id id);
void stack_count(stack_id id, amount change, bool suppressed);

/* The stack for a block from `id` that takes the place of one from `old`. A buffer that
 * keeps outgrowing itself is also counted on a twin of its stack, where the other blocks from that
 * same stack cannot drown it out. */
stack_id stack_of_successor(stack_id id, size_t size, stack_id old, size_t old_size);

/* A new stack with the frames of `model`, whose Python frames must outlast it. */
stack_id stack_add_copy(const stack *model, const void *owner);

/* Returns false if there is no memory for stacks. */
bool stacks_start(void);
void stacks_stop(void);

/* Ids run from 1 to stacks_count(). A stack is valid until stacks_stop(). */
size_t stacks_count(void);
stack *stack_at(size_t id);

/* The stack that a block with this id came from, however often it has regrown. */
stack *plain_stack(stack_id id);
stack_id plain_stack_id(stack_id id);

#endif
