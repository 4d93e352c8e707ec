#include "hooks/heap/shadow.h"

#include "base/pages.h"
#include "base/used_pages.h"
#include "hooks/heap/give_way.h"

/* Follows a leaf's slots. Before it lies one spare slot, so that the last has a neighbour too. */
struct leaf_link {
    struct leaf_link *older;
    slot *leaf;
    size_t number; /* of the leaf; an address would hide a lost block from Valgrind */
    size_t place;
    retired_pages retired;
};

enum { SPARE_BYTES = 64 * 1024 };

/* Neighbours fill runs of places, which a search should leap out of. */
enum { LEAP = 40503, MOST_LEAPS = 256 };

static size_t slot_bytes(unsigned grain) {
    return (sizeof(slot) << (SHADOW_LEAF_BITS - grain)) + SPARE_BYTES;
}

static size_t leaf_bytes(unsigned grain) { return slot_bytes(grain) + sizeof(struct leaf_link); }

static struct leaf_link *link_of(uintptr_t leaf, unsigned grain) {
    return (struct leaf_link *)(leaf + slot_bytes(grain));
}

static size_t number_of(uintptr_t address) {
    return address % (1UL << SHADOW_ADDRESS_BITS) >> SHADOW_LEAF_BITS;
}

bool shadow_open(shadow *shadow) {
    if (!shadow->places) {
        shadow->places = pages_map(SHADOW_PLACES * sizeof *shadow->places);
    }
    return shadow->places != NULL;
}

/* Returns the leaf. Or else 0, with the empty place for it, or SHADOW_PLACES if there is none. */
static uintptr_t search(const shadow *shadow, unsigned grain, uintptr_t address, size_t *place) {
    for (size_t leaps = 0; leaps < MOST_LEAPS; leaps++) {
        *place = (number_of(address) + leaps * LEAP) % SHADOW_PLACES;
        uintptr_t leaf = shadow->places[*place] / SHADOW_TAGS * SHADOW_TAGS;
        if (!leaf || link_of(leaf, grain)->number == number_of(address)) {
            return leaf;
        }
    }
    *place = SHADOW_PLACES;
    return 0;
}

slot *shadow_find(const shadow *shadow, unsigned grain, uintptr_t address) {
    slot *found;
    if (shadow_shortcut(shadow, grain, address, &found)) {
        return found;
    }
    size_t place;
    uintptr_t leaf = search(shadow, grain, address, &place);
    return leaf ? shadow_slot_in(leaf, grain, address) : NULL;
}

static void add_leaf(shadow *shadow, unsigned grain, uintptr_t address) {
    slot *leaf = pages_map(leaf_bytes(grain));
    if (!leaf) {
        return;
    }
    struct leaf_link *link = link_of((uintptr_t)leaf, grain);
    *link = (struct leaf_link){.leaf = leaf, .number = number_of(address)};
    while (!search(shadow, grain, address, &link->place) && link->place < SHADOW_PLACES) {
        uintptr_t tag = link->place == link->number % SHADOW_PLACES ? shadow_tag(address) : 0;
        if (atomic_compare_exchange_strong(&shadow->places[link->place], &(uintptr_t){0},
                                           (uintptr_t)leaf + tag)) {
            while (!atomic_compare_exchange_weak(&shadow->newest_leaf, &link->older, link)) {
            }
            return;
        }
    }
    pages_unmap(leaf, leaf_bytes(grain));
}

slot *shadow_make(shadow *shadow, unsigned grain, uintptr_t address) {
    slot *found = shadow_find(shadow, grain, address);
    if (found || !tables_hold()) {
        return found;
    }
    add_leaf(shadow, grain, address);
    tables_let_go();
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
    if (!tables_hold()) {
        return;
    }
    for (const struct leaf_link *link = shadow->newest_leaf; link; link = link->older) {
        uintptr_t start = (uintptr_t)link->leaf;
        used_pages_each(page_map, start, start + slot_bytes(grain) - SPARE_BYTES, visit_slots,
                        &(walk){link, grain, visit, context});
    }
    tables_let_go();
}

void shadow_clear(shadow *shadow, unsigned grain) {
    if (!tables_hold()) {
        return;
    }
    for (struct leaf_link *link = shadow->newest_leaf; link; link = link->older) {
        pages_clear(link->leaf, slot_bytes(grain));
    }
    tables_let_go();
}

void shadow_give_up(shadow *shadow, unsigned grain) {
    for (struct leaf_link *link; (link = shadow->newest_leaf);) {
        shadow->places[link->place] = 0;
        shadow->newest_leaf = link->older;
        tables_retire(&link->retired, link->leaf, leaf_bytes(grain));
    }
}
