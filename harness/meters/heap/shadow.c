#include "meters/heap/shadow.h"

#include "base/pages.h"

/* Follows a leaf's slots. Before it lies one spare slot, so that the last has a neighbour too. */
struct leaf_link {
    struct leaf_link *older;
    slot *leaf;
};

enum { SPARE_BYTES = 64 * 1024 };

static size_t slot_bytes(unsigned grain) {
    return (sizeof(slot) << (SHADOW_LEAF_BITS - grain)) + SPARE_BYTES;
}

bool shadow_open(shadow *shadow) {
    if (!shadow->leaves) {
        shadow->leaves = pages_map(SHADOW_LEAVES * sizeof(slot *));
    }
    return shadow->leaves != NULL;
}

slot *shadow_make(shadow *shadow, unsigned grain, uintptr_t address) {
    slot *found = shadow_find(shadow, grain, address);
    if (found) {
        return found;
    }
    size_t size = slot_bytes(grain) + sizeof(struct leaf_link);
    slot *leaf = pages_map(size), *none = NULL;
    if (!leaf) {
        return NULL;
    }
    slot *_Atomic *home = &shadow->leaves[(address >> SHADOW_LEAF_BITS) % SHADOW_LEAVES];
    if (atomic_compare_exchange_strong(home, &none, leaf)) {
        struct leaf_link *link = (struct leaf_link *)((char *)leaf + slot_bytes(grain));
        *link = (struct leaf_link){shadow->newest_leaf, leaf};
        while (!atomic_compare_exchange_weak(&shadow->newest_leaf, &link->older, link)) {
        }
    } else {
        pages_unmap(leaf, size);
    }
    return shadow_find(shadow, grain, address);
}

void shadow_clear(shadow *shadow, unsigned grain) {
    for (struct leaf_link *link = shadow->newest_leaf; link; link = link->older) {
        pages_clear(link->leaf, slot_bytes(grain));
    }
}
