#include "autograd/tensor_map.h"
#include "core/memory.h"

#include <stdint.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 16 }; /* a power of two, as every capacity must be */

static map_entry *probe(const tensor_map *self, const tensor *key) {
    /* Addresses differ little in their low bits; multiplying spreads them over the high ones. */
    size_t slot = (size_t)(((uint64_t)(uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15)) >> 32);
    for (;; slot++) {
        map_entry *entry = &self->entries[slot & (self->capacity - 1)];
        if (!entry->key || entry->key == key) {
            return entry;
        }
    }
}

static bool resize(tensor_map *self, size_t capacity) {
    tensor_map larger = {host_allocate(capacity, sizeof(map_entry)), self->used, capacity};
    if (!larger.entries) {
        return false;
    }
    for (size_t i = 0; i < self->capacity; i++) {
        if (self->entries[i].key) {
            *probe(&larger, self->entries[i].key) = self->entries[i];
        }
    }
    free(self->entries);
    *self = larger;
    return true;
}

tensor_map *tensor_map_create(void) {
    tensor_map *self = host_allocate(1, sizeof *self);
    if (self && !resize(self, FIRST_CAPACITY)) {
        tensor_map_destroy(self);
        return NULL;
    }
    return self;
}

void tensor_map_destroy(tensor_map *self) {
    if (self) {
        free(self->entries);
        free(self);
    }
}

map_entry *tensor_map_at(tensor_map *self, const tensor *key) {
    map_entry *entry = probe(self, key);
    if (entry->key) {
        return entry;
    }
    if (2 * self->used >= self->capacity) {
        if (!resize(self, 2 * self->capacity)) {
            return NULL;
        }
        entry = probe(self, key);
    }
    entry->key = key;
    self->used++;
    return entry;
}
