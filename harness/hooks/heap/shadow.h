/* A map from a block's address to one 64-bit word, laid out like the address space itself. It needs
 * no lock, because a slot belongs to whoever owns the block. It holds no pointer to any block, so
 * Valgrind and LeakSanitizer still find the lost ones. */
#ifndef LEAKLOOP_HOOKS_HEAP_SHADOW_H
#define LEAKLOOP_HOOKS_HEAP_SHADOW_H

#include "base/amount.h"
#include "base/own_work.h"

#include <stddef.h>

typedef _Atomic uint64_t slot;

/* One leaf covers 16 MiB. */
enum { SHADOW_ADDRESS_BITS = 48, SHADOW_LEAF_BITS = 24, SHADOW_PLACE_BITS = 16 };
enum { SHADOW_PLACES = 1 << SHADOW_PLACE_BITS, SHADOW_TAGS = 512 };

typedef struct shadow {
    /* A hash table of leaves. One in its first choice of place has its tag added to its address. */
    _Atomic uintptr_t *places;
    struct leaf_link *_Atomic newest_leaf;
} shadow;

/* A map has one slot for every 2^grain bytes; each call on it must give the same grain. */
bool shadow_open(shadow *shadow);

/* The bits of the address that its place leaves out. Never 0. */
ALWAYS_INLINE uintptr_t shadow_tag(uintptr_t address) {
    return (uint8_t)(address >> (SHADOW_LEAF_BITS + SHADOW_PLACE_BITS)) + 1U;
}

/* In integers, since the shortcut asks before it knows whether `leaf` is one. */
ALWAYS_INLINE slot *shadow_slot_in(uintptr_t leaf, unsigned grain, uintptr_t address) {
    return (slot *)(leaf + ((address % (1UL << SHADOW_LEAF_BITS)) >> grain) * sizeof(slot));
}

/* Returns false if the slot has to be found the slow way. */
ALWAYS_INLINE bool shadow_shortcut(const shadow *shadow, unsigned grain, uintptr_t address,
                                   slot **found) {
    uintptr_t leaf =
        LOAD(shadow->places[(address >> SHADOW_LEAF_BITS) % SHADOW_PLACES]) - shadow_tag(address);
    *found = shadow_slot_in(leaf, grain, address);
    return leaf % SHADOW_TAGS == 0;
}

/* Returns NULL if nothing near `address` has had a slot yet. */
slot *shadow_find(const shadow *shadow, unsigned grain, uintptr_t address);

/* Returns NULL only when out of memory. */
slot *shadow_make(shadow *shadow, unsigned grain, uintptr_t address);

typedef void slot_visitor(uintptr_t address, const slot *slot, void *context);

/* Visits the slots that are not empty. `page_map` is from used_pages_open(). */
void shadow_each(const shadow *shadow, unsigned grain, int page_map, slot_visitor *visit,
                 void *context);

/* Empties every slot. Other threads may still be using the map. */
void shadow_clear(shadow *shadow, unsigned grain);

/* The same for give_way.c, which then unmaps the leaves. */
void shadow_give_up(shadow *shadow, unsigned grain);

#endif
