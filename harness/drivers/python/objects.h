/* The blocks in which Python objects lie. */
#ifndef LEAKLOOP_DRIVERS_PYTHON_OBJECTS_H
#define LEAKLOOP_DRIVERS_PYTHON_OBJECTS_H

#include "base/memory.h"
#include "meters/heap.h"

static inline bool is_empty(span span) { return span.start == span.end; }

/* Empty unless the loop allocated it. `pointer` may be any word. */
span block_around(uintptr_t pointer, loop_block *block);

#endif
