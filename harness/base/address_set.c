#include "base/address_set.h"

enum { LEAF_BYTES = (1 << (ADDRESS_LEAF_BITS - ADDRESS_GRAIN)) / 8 };

uint8_t *address_set_find_leaf(address_set *set, uintptr_t address, bool may_make) {
    uintptr_t number = address >> ADDRESS_LEAF_BITS;
    set->leaves.record_size = sizeof(uint8_t *);
    uint8_t **found = handles_find(&set->leaves, number);
    if (!found && may_make && (found = handles_add(&set->leaves, number))) {
        *found = pages_map(LEAF_BYTES);
    }
    set->recent[number % RECENT_LEAVES] = (struct address_leaf){number, found ? *found : NULL};
    return found ? *found : NULL;
}

static void unmap_leaf(uint64_t number, void *bits, void *context) {
    (void)number;
    (void)context;
    pages_unmap(*(uint8_t **)bits, LEAF_BYTES);
}

void address_set_release(address_set *set) {
    handles_each(&set->leaves, unmap_leaf, NULL);
    handles_release(&set->leaves);
    *set = (address_set){0};
}
