/* A set of address ranges that do not overlap. Not thread-safe. Starts as {0}. */
#ifndef LEAKLOOP_HOOKS_RANGES_H
#define LEAKLOOP_HOOKS_RANGES_H

#include "base/pages.h"
#include "hooks/holdings.h"

#include <stdint.h>

typedef struct range {
    uintptr_t start, end;
    uint64_t number; /* from `ranges_next_number`. Both halves of a split range keep it */
    origin origin;   /* and this */
    const void *caller;
    const stack *made_at; /* of a reserve, or NULL */
    bool has_origin;      /* origins.c has a stack for `start` */
    bool is_block, is_anonymous;
    bool is_reservation; /* it was mapped with no access */
    bool is_overlooked;  /* it is in no count */
} range;

extern HIDDEN _Atomic uint64_t ranges_next_number;

typedef struct ranges {
    struct range_node *root, *spare;
    arena nodes;
} ranges;

/* Called with +1 for each range that enters the set and -1 for each that leaves it. May be NULL. */
typedef void ranges_observer(const range *range, int sign);

/* `added` must overlap nothing in the set. These two return false when out of memory. */
bool ranges_add(ranges *ranges, range added, ranges_observer *observe);

/* Cuts [start, end) out of the ranges whose number is below `before`, trimming and splitting them
 * as needed. */
bool ranges_cut(ranges *ranges, uintptr_t start, uintptr_t end, uint64_t before,
                ranges_observer *observe);

/* The lowest range that ends above `address`, or NULL. */
const range *ranges_from(const ranges *ranges, uintptr_t address);

#endif
