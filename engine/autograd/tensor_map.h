/* A hash map from tensors, which it does not retain. Entries are never removed. */
#ifndef ENGINE_AUTOGRAD_TENSOR_MAP_H
#define ENGINE_AUTOGRAD_TENSOR_MAP_H

#include <engine/tensor.h>

typedef struct map_entry {
    const tensor *key;
    union {
        size_t count;
        void *pointer;
    } value;
} map_entry;

/* Unused entries are all zero. */
typedef struct tensor_map {
    map_entry *entries;
    size_t used;
    size_t capacity;
} tensor_map;

tensor_map *tensor_map_create(void);
void tensor_map_destroy(tensor_map *self);

/* Finds the entry of `key`, or adds one with a zero value. Valid until the next one is added. */
map_entry *tensor_map_at(tensor_map *self, const tensor *key);

#endif
