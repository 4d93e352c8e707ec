/* Carries out the patterns' allocations from one place, so that a test decides which of them share
 * a wrapper or a whole call stack. */
#ifndef SUITES_MIXES_HEAP_H
#define SUITES_MIXES_HEAP_H

#include <stddef.h>

/* Paths below PATHS call the allocator themselves; the next PATHS go through one shared wrapper. */
enum { PATHS = 5 };

typedef enum change { FREE_THEN_ALLOCATE, ALLOCATE_THEN_FREE, REALLOCATE } change;

/* Queues making `*slot` a block of `size` bytes, or NULL for 0. */
void heap_queue(unsigned path, void **slot, size_t size, change change);
void heap_flush(void);

#endif
