/* What the heap meter knows of one block. For the loop's thread, until the meter stops. */
#ifndef LEAKLOOP_METERS_HEAP_H
#define LEAKLOOP_METERS_HEAP_H

#include "stacks/stacks.h"

typedef struct loop_block {
    size_t size; /* as requested */
    /* The iterations that had run, warm-up included. It is only as exact as the plan's clock,
     * and realloc keeps it. */
    uint64_t birth;
    /* NULL if none was taken. Never a twin, so compare it with a site's `twin_of` where that is
     * set. */
    const stack *stack;
} loop_block;

/* Whether a live block that the program allocated in the loop starts at `start`, which may be any
 * address: it is not read. */
bool heap_find_block(const void *start, loop_block *found);

/* What the loop has acquired and still holds, less what it has released from before. */
int64_t heap_level_now(void);

/* The same in constant time, with suppressed blocks among those since the last sample. */
int64_t heap_level_roughly(void);

#endif
