/* A set of address ranges that do not overlap. Not thread-safe. Starts as {0}. */
#ifndef LEAKLOOP_HOOKS_RANGES_H
#define LEAKLOOP_HOOKS_RANGES_H

#include "base/pages.h"
#include "hooks/holdings.h"

#include <stdint.h>

typedef struct range {
    uintptr_t start, end;
    origin origin; /* both halves of a split range keep it */
    const void *caller;
    bool has_origin; /* origins.c has a stack for `start` */
} range;

typedef struct ranges {
    buffer
        storage; /* from the highest address down, the order in which the kernel hands them out */
    size_t length;
} ranges;

/* Called with +1 for each range that enters the set and -1 for each that leaves it. */
typedef void ranges_observer(const range *range, int sign);

/* `added` must overlap nothing in the set. These two return false when out of memory. */
bool ranges_add(ranges *ranges, range added, ranges_observer *observe);

/* Cuts [start, end) out, trimming and splitting ranges as needed. */
bool ranges_cut(ranges *ranges, uintptr_t start, uintptr_t end, ranges_observer *observe);

#endif
