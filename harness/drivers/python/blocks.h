/* The loop's blocks in which Python objects and their storage lie. */
#ifndef LEAKLOOP_DRIVERS_PYTHON_BLOCKS_H
#define LEAKLOOP_DRIVERS_PYTHON_BLOCKS_H

#include "base/memory.h"
#include "meters/heap.h"

static inline bool is_empty(span span) { return span.start == span.end; }

/* Empty unless the loop allocated it. `pointer` may be any word. */
span block_around(uintptr_t pointer, loop_block *block);

/* The iteration in which the object was made, or 0 for one from before the loop. */
uint64_t birth_of(const void *object);

/* The object's first fields, past its count of references and its type. Those that lead to its
 * storage come early. */
span fields_of(const void *object, size_t basic_size);

/* Of the blocks that its fields point to: the stack of the largest, and the latest birth. */
loop_block storage_of(const void *object);

#endif
