/* A map from a block's address to one 64-bit word, laid out like the address space itself. It needs
 * no lock, because a slot belongs to whoever owns the block. It holds no pointer to any block, so
 * Valgrind and LeakSanitizer still find the lost ones. */
#ifndef LEAKLOOP_HOOKS_HEAP_SHADOW_H
#define LEAKLOOP_HOOKS_HEAP_SHADOW_H

#include "base/amount.h"
#include "base/own_work.h"

#include <stddef.h>

typedef _Atomic uint64_t slot;

/* One leaf covers 64 MiB. */
enum { SHADOW_ADDRESS_BITS = 48, SHADOW_LEAF_BITS = 26 };
enum { SHADOW_LEAVES = 1 << (SHADOW_ADDRESS_BITS - SHADOW_LEAF_BITS) };

typedef struct shadow {
    slot *_Atomic *leaves;
    struct leaf_link *_Atomic newest_leaf;
} shadow;

/* A map has one slot for every 2^grain bytes; each call on it must give the same grain. */
bool shadow_open(shadow *shadow);

/* Returns NULL if nothing near `address` has had a slot yet. */
ALWAYS_INLINE slot *shadow_find(const shadow *shadow, unsigned grain, uintptr_t address) {
    slot *leaf = LOAD(shadow->leaves[(address >> SHADOW_LEAF_BITS) % SHADOW_LEAVES]);
    return LIKELY(leaf) ? &leaf[(address % (1UL << SHADOW_LEAF_BITS)) >> grain] : NULL;
}

/* Returns NULL only when out of memory. */
slot *shadow_make(shadow *shadow, unsigned grain, uintptr_t address);

typedef void slot_visitor(uintptr_t address, const slot *slot, void *context);

/* Visits the slots that are not empty. `page_map` is from used_pages_open(). */
void shadow_each(const shadow *shadow, unsigned grain, int page_map, slot_visitor *visit,
                 void *context);

/* Empties every slot. Other threads may still be using the map. */
void shadow_clear(shadow *shadow, unsigned grain);

#endif
