/* A set of addresses that lie at least 16 bytes apart, at one bit for each 16 bytes of the memory
 * that they lie in. Not thread-safe. Starts as {0}. */
#ifndef LEAKLOOP_BASE_ADDRESS_SET_H
#define LEAKLOOP_BASE_ADDRESS_SET_H

#include "base/handles.h"

enum { ADDRESS_GRAIN = 4, ADDRESS_LEAF_BITS = 26, RECENT_LEAVES = 64 };

typedef struct address_set {
    struct address_leaf {
        uintptr_t number;
        uint8_t *bits;
    } recent[RECENT_LEAVES];
    handles leaves;
} address_set;

/* NULL if there is none, or no memory to make it. */
uint8_t *address_set_find_leaf(address_set *set, uintptr_t address, bool may_make);

static inline uint8_t *address_set_byte(address_set *set, uintptr_t address, bool may_make) {
    const struct address_leaf *recent =
        &set->recent[(address >> ADDRESS_LEAF_BITS) % RECENT_LEAVES];
    uint8_t *bits = recent->bits && recent->number == address >> ADDRESS_LEAF_BITS
                        ? recent->bits
                        : address_set_find_leaf(set, address, may_make);
    return bits ? bits + (address % (1 << ADDRESS_LEAF_BITS) >> ADDRESS_GRAIN) / 8 : NULL;
}

static inline bool address_set_has(address_set *set, uintptr_t address) {
    const uint8_t *byte = address_set_byte(set, address, false);
    return byte && *byte >> (address >> ADDRESS_GRAIN) % 8 & 1;
}

/* Returns 1 if it is new, 0 if it is not, and -1 when out of memory. */
static inline int address_set_add(address_set *set, uintptr_t address) {
    uint8_t *byte = address_set_byte(set, address, true), bit = 1 << (address >> ADDRESS_GRAIN) % 8;
    if (!byte || *byte & bit) {
        return byte ? 0 : -1;
    }
    *byte |= bit;
    return 1;
}

void address_set_release(address_set *set);

#endif
