#include "hooks/heap/shadow.h"

#include "base/pages.h"
#include "base/used_pages.h"

/* Follows a leaf's slots. Before it lies one spare slot, so that the last has a neighbour too. */
struct leaf_link {
    struct leaf_link *older;
    slot *leaf;
    size_t number; /* of the leaf; an address would hide a lost block from Valgrind */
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
        *link = (struct leaf_link){shadow->newest_leaf, leaf, address >> SHADOW_LEAF_BITS};
        while (!atomic_compare_exchange_weak(&shadow->newest_leaf, &link->older, link)) {
        }
    } else {
        pages_unmap(leaf, size);
    }
    return shadow_find(shadow, grain, address);
}

typedef struct walk {
    const struct leaf_link *link;
    unsigned grain;
    slot_visitor *visit;
    void *context;
} walk;

static void visit_slots(uintptr_t start, uintptr_t end, void *context) {
    const walk *walk = context;
    for (const slot *at = (const slot *)start; at < (const slot *)end; at++) {
        if (LOAD(*at)) {
            uintptr_t offset = (uintptr_t)(at - walk->link->leaf) << walk->grain;
            walk->visit((walk->link->number << SHADOW_LEAF_BITS) + offset, at, walk->context);
        }
    }
}

void shadow_each(const shadow *shadow, unsigned grain, int page_map, slot_visitor *visit,
                 void *context) {
    for (const struct leaf_link *link = shadow->newest_leaf; link; link = link->older) {
        uintptr_t start = (uintptr_t)link->leaf;
        used_pages_each(page_map, start, start + slot_bytes(grain) - SPARE_BYTES, visit_slots,
                        &(walk){link, grain, visit, context});
    }
}

void shadow_clear(shadow *shadow, unsigned grain) {
    for (struct leaf_link *link = shadow->newest_leaf; link; link = link->older) {
        pages_clear(link->leaf, slot_bytes(grain));
    }
}
