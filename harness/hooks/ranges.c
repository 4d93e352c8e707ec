/* A treap: a search tree by address that is a heap by a hash, which keeps it shallow. libc's trees
 * would allocate. */
#include "hooks/ranges.h"

typedef struct range_node {
    range range; /* first, so that a pointer to it leads here */
    struct range_node *lower, *higher;
} node;

_Atomic uint64_t ranges_next_number;

static uint64_t rank_of(const node *node) {
    uint64_t hash = node->range.start * 0x9e3779b97f4a7c15U;
    return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15U;
}

static node **link_towards(node *from, uintptr_t start) {
    return start < from->range.start ? &from->lower : &from->higher;
}

bool ranges_add(ranges *ranges, range added, ranges_observer *observe) {
    if (added.start >= added.end) {
        return true;
    }
    node *fresh = ranges->spare ? ranges->spare : arena_take(&ranges->nodes, sizeof *fresh);
    if (!fresh) {
        return false;
    }
    ranges->spare = fresh->lower;
    fresh->range = added;
    node **link = &ranges->root, **lower = &fresh->lower, **higher = &fresh->higher;
    while (*link && rank_of(*link) > rank_of(fresh)) {
        link = link_towards(*link, added.start);
    }
    /* What was below that place is split between the two sides. */
    for (node *rest = *link; rest;) {
        node ***side = rest->range.start < added.start ? &lower : &higher;
        **side = rest;
        *side = link_towards(rest, added.start);
        rest = **side;
    }
    *lower = *higher = NULL;
    *link = fresh;
    if (observe) {
        observe(&added, 1);
    }
    return true;
}

static void take_out(ranges *ranges, node *taken) {
    uintptr_t start = taken->range.start;
    node **link = &ranges->root;
    while (*link && *link != taken) {
        link = link_towards(*link, start);
    }
    node *lower = taken->lower, *higher = taken->higher;
    while (lower && higher) {
        node **side = rank_of(lower) > rank_of(higher) ? &lower : &higher;
        *link = *side;
        link = link_towards(*side, start);
        *side = *link;
    }
    *link = lower ? lower : higher;
    taken->lower = ranges->spare;
    ranges->spare = taken;
}

const range *ranges_from(const ranges *ranges, uintptr_t address) {
    const range *found = NULL;
    for (const node *at = ranges->root; at; at = at->range.end > address ? at->lower : at->higher) {
        found = at->range.end > address ? &at->range : found;
    }
    return found;
}

bool ranges_cut(ranges *ranges, uintptr_t start, uintptr_t end, uint64_t before,
                ranges_observer *observe) {
    bool is_whole = true;
    const range *found;
    for (uintptr_t at = start;
         at < end && (found = ranges_from(ranges, at)) && found->start < end;) {
        range below = *found, above = *found;
        at = found->end;
        if (found->number < before) {
            if (observe) {
                observe(found, -1);
            }
            take_out(ranges, (node *)found);
            below.end = start;
            above.start = end;
            above.has_origin = false;
            is_whole &= ranges_add(ranges, below, observe) && ranges_add(ranges, above, observe);
        }
    }
    return is_whole;
}
