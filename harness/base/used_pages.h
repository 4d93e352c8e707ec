/* Tells the pages that hold something from those that were never touched, so that a walk over a
 * sparse mapping costs only as much as is in it. */
#ifndef LEAKLOOP_BASE_USED_PAGES_H
#define LEAKLOOP_BASE_USED_PAGES_H

#include <stdint.h>

typedef void run_visitor(uintptr_t start, uintptr_t end, void *context);

/* Returns a descriptor to close, or -1, with which every page counts as used. */
int used_pages_open(void);

/* Visits, in order, the parts of [start, end) that are in memory or in swap. Before Linux 6.7 that
 * includes pages which were only read, and it takes time for those that were not. */
void used_pages_each(int page_map, uintptr_t start, uintptr_t end, run_visitor *visit,
                     void *context);

#endif
