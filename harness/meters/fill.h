/* How much of a stretch of memory has been put to use. That is its pages which are in memory or in
 * swap, less what is still blank where they border on untouched ones: a fault brings in a whole
 * page, or a huge one, for a single byte. For the loop's thread. */
#ifndef LEAKLOOP_METERS_FILL_H
#define LEAKLOOP_METERS_FILL_H

#include "base/memory.h"

/* Of further runs, whole pages count. */
enum { RUNS_KEPT = 8 };

/* Starts with only the first two set. */
typedef struct fill {
    span whole;
    unsigned char blank; /* what the allocator has written all over it, or 0 */
    int64_t level;       /* falls only when pages are given back */
    uintptr_t reach;     /* the end of the highest run that has room above it */
    uintptr_t frontier;  /* the newest byte at the edge that has moved furthest, or 0 if none has */
    int64_t in_pages;
    span runs[RUNS_KEPT], used[RUNS_KEPT]; /* the second without their blank edges */
    size_t run_count;
    uintptr_t written_end; /* where `blank` is set and every page is touched */
} fill;

/* Unless it `has_faulted` since the last call, the process can have touched no new page. */
void fill_measure(fill *fill, memory *memory, bool has_faulted);

static inline int64_t fill_room(const fill *fill) {
    return (int64_t)(fill->whole.end - fill->whole.start) - fill->level;
}

#endif
