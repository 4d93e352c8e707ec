#include "core/memory.h"
#include "core/shape_rules.h"
#include "ops/pad.h"

#include <engine/ops.h>
#include <engine/sharded.h>
#include <engine/temporaries.h>
#include <stdlib.h>

_Static_assert((int)MAX_SHARDS <= (int)MAX_TEMPORARIES, "one temporary for each shard must fit");

struct sharded {
    size_t dim;
    size_t before, after; /* the halos that every shard carries */
    size_t count;
    tensor *shards[MAX_SHARDS];
};

static bool check_count(size_t count, size_t limit) {
    if (count == 0 || count > limit) {
        engine_fail("sharded: %zu shards, where 1 to %zu are possible", count, limit);
        return false;
    }
    return true;
}

sharded *sharded_wrap(tensor *const *shards, size_t count, size_t dim) {
    if (!check_count(count, MAX_SHARDS)) {
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        if (!shards[i] || !shape_check_joinable("sharded", tensor_shape_of(shards[0]),
                                                tensor_shape_of(shards[i]), dim)) {
            return NULL;
        }
    }
    sharded *self = host_allocate(1, sizeof *self);
    if (!self) {
        return NULL;
    }
    *self = (sharded){.dim = dim, .count = count};
    for (size_t i = 0; i < count; i++) {
        self->shards[i] = tensor_retain(shards[i]);
    }
    return self;
}

size_t sharded_unwrap(const sharded *self, tensor *shards[MAX_SHARDS]) {
    size_t count = self ? self->count : 0;
    for (size_t i = 0; i < count; i++) {
        shards[i] = tensor_retain(self->shards[i]);
    }
    return count;
}

void sharded_destroy(sharded *self) {
    for (size_t i = 0; self && i < self->count; i++) {
        tensor_release(self->shards[i]);
    }
    free(self);
}

/* Moves `draft` to the heap with its references. If a shard is missing, releases the others. */
static sharded *adopt(const sharded *draft) {
    bool complete = true;
    for (size_t i = 0; i < draft->count; i++) {
        complete = complete && draft->shards[i];
    }
    sharded *self = complete ? host_allocate(1, sizeof *self) : NULL;
    if (self) {
        *self = *draft;
        return self;
    }
    for (size_t i = 0; i < draft->count; i++) {
        tensor_release(draft->shards[i]);
    }
    return NULL;
}

sharded *sharded_split(tensor *whole, size_t dim, size_t count) {
    if (!whole || !shape_check_dim("sharded", tensor_shape_of(whole), dim)) {
        return NULL;
    }
    size_t length = tensor_shape_of(whole).dims[dim];
    if (!check_count(count, length < MAX_SHARDS ? length : MAX_SHARDS)) {
        return NULL;
    }
    sharded parts = {.dim = dim, .count = count};
    size_t start = 0;
    for (size_t i = 0; i < count; i++) {
        size_t share = length / count + (i < length % count);
        parts.shards[i] = tensor_narrow(whole, dim, start, share);
        start += share;
    }
    return adopt(&parts);
}

static tensor *exchange_halos(tensor *const *ring, size_t count, size_t index, size_t dim,
                              size_t before, size_t after) {
    return pad_from_neighbours(ring[(index + count - 1) % count], ring[index],
                               ring[(index + 1) % count], dim, before, after);
}

sharded *sharded_circular_pad(const sharded *self, size_t before, size_t after) {
    if (!self) {
        return NULL;
    }
    if (self->before > 0 || self->after > 0) {
        engine_fail("sharded: the shards already carry halos");
        return NULL;
    }
    sharded padded = {.dim = self->dim, .before = before, .after = after, .count = self->count};
    for (size_t i = 0; i < self->count; i++) {
        padded.shards[i] = exchange_halos(self->shards, self->count, i, self->dim, before, after);
    }
    return adopt(&padded);
}

sharded *sharded_conv1d(const sharded *self, tensor *weight) {
    if (!self || !weight) {
        return NULL;
    }
    tensor_shape filters = tensor_shape_of(weight);
    if (self->dim != 2 || filters.rank != 3 || filters.dims[2] != self->before + self->after + 1) {
        engine_fail("sharded: filters %s do not fit halos of %zu and %zu along dimension %zu",
                    shape_format(filters).text, self->before, self->after, self->dim);
        return NULL;
    }
    sharded result = {.dim = self->dim, .count = self->count};
    for (size_t i = 0; i < self->count; i++) {
        result.shards[i] = tensor_conv1d(self->shards[i], weight, 1);
    }
    return adopt(&result);
}

tensor *sharded_gather(const sharded *self) {
    if (!self) {
        return NULL;
    }
    temporaries temps = {0};
    tensor *parts[MAX_SHARDS];
    for (size_t i = 0; i < self->count; i++) {
        size_t start = i == 0 ? 0 : self->before;
        size_t end = tensor_shape_of(self->shards[i]).dims[self->dim];
        end -= i == self->count - 1 ? 0 : self->after;
        parts[i] = hold(&temps, tensor_narrow(self->shards[i], self->dim, start, end - start));
    }
    return release_after(&temps, tensor_concat(parts, self->count, self->dim));
}
