#include "backends/pool.h"
#include "core/memory.h"

#include <engine/error.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

typedef enum block_kind { SMALL, LARGE } block_kind;

static const struct {
    size_t granule;
    size_t least_segment;
} bytes_of[POOL_KINDS] = {
    [SMALL] = {POOL_SMALL_GRANULE, POOL_SMALL_SEGMENT},
    [LARGE] = {POOL_LARGE_GRANULE, POOL_LARGE_SEGMENT},
};

/* Lengths are in granules. */
struct pool_block {
    pool_segment *segment;
    pool_block *next_free;
    pool_block **link; /* what points here from a free list; NULL while in use */
    uint32_t length;
    uint32_t length_before; /* of the neighbour below, or 0 if there is none */
};

struct pool_segment {
    pool_segment *next;
    void *memory;
    block_kind kind;
    uint32_t length;
    /* A block is the record of its first granule, so splitting never allocates and cannot fail. */
    pool_block records[];
};

static size_t bytes_in(const pool_segment *segment, size_t length) {
    return length * bytes_of[segment->kind].granule;
}

static size_t bin_of(uint32_t length) { return POOL_BINS - 1 - (size_t)__builtin_clz(length); }

static bool is_free(const pool_block *block) { return block && block->link; }

static pool_block *block_before(pool_block *block) {
    return block->length_before > 0 ? block - block->length_before : NULL;
}

static pool_block *block_after(pool_block *block) {
    pool_block *after = block + block->length;
    return after < block->segment->records + block->segment->length ? after : NULL;
}

static void merge(pool_block *lower, const pool_block *upper) {
    lower->length += upper->length;
    pool_block *after = block_after(lower);
    if (after) {
        after->length_before = lower->length;
    }
}

static void list_as_free(pool *self, pool_block *block) {
    block->link = &self->free_blocks[block->segment->kind][bin_of(block->length)];
    block->next_free = *block->link;
    if (block->next_free) {
        block->next_free->link = &block->next_free;
    }
    *block->link = block;
}

static void unlist(pool_block *block) {
    *block->link = block->next_free;
    if (block->next_free) {
        block->next_free->link = block->link;
    }
    block->link = NULL;
}

/* Small holes are tried first, which keeps the large ones whole. */
static pool_block *take_cached(pool *self, block_kind kind, uint32_t length) {
    for (size_t bin = bin_of(length); bin < POOL_BINS; bin++) {
        for (pool_block *block = self->free_blocks[kind][bin]; block; block = block->next_free) {
            if (block->length >= length) {
                unlist(block);
                return block;
            }
        }
    }
    return NULL;
}

/* Returns the whole segment as one block. */
static pool_block *take_new_segment(pool *self, block_kind kind, uint32_t wanted) {
    uint32_t least = (uint32_t)(bytes_of[kind].least_segment / bytes_of[kind].granule);
    uint32_t length = wanted > least ? wanted : least;
    size_t bytes = length * bytes_of[kind].granule;
    void *memory = self->driver.reserve(bytes);
    if (!memory) {
        pool_empty_cache(self);
        memory = self->driver.reserve(bytes);
    }
    if (!memory) {
        return NULL;
    }
    pool_segment *segment = host_allocate(1, sizeof *segment + length * sizeof(pool_block));
    if (!segment) {
        self->driver.give_back(memory);
        return NULL;
    }
    *segment = (pool_segment){self->segments, memory, kind, length};
    segment->records[0] = (pool_block){.segment = segment, .length = length};
    self->segments = segment;
    self->bytes_reserved += bytes;
    return segment->records;
}

static void split_off_rest(pool *self, pool_block *block, uint32_t length) {
    pool_block *after = block_after(block);
    pool_block *rest = block + length;
    *rest = (pool_block){block->segment, .length = block->length - length, .length_before = length};
    list_as_free(self, rest);
    if (after) {
        after->length_before = rest->length;
    }
    block->length = length;
}

pool_block *pool_allocate(pool *self, size_t bytes) {
    block_kind kind = bytes <= POOL_LARGEST_SMALL_BLOCK ? SMALL : LARGE;
    size_t granules = bytes == 0 ? 1 : (bytes - 1) / bytes_of[kind].granule + 1;
    if (granules > UINT32_MAX) {
        engine_fail("out of device memory: no segment can hold %zu bytes", bytes);
        return NULL;
    }
    uint32_t length = (uint32_t)granules;
    pool_block *block = take_cached(self, kind, length);
    block = block ? block : take_new_segment(self, kind, length);
    if (!block) {
        return NULL;
    }
    if (block->length > length) {
        split_off_rest(self, block, length);
    }
    self->bytes_in_use += length * bytes_of[kind].granule;
    return block;
}

void pool_release(pool *self, pool_block *block) {
    self->bytes_in_use -= bytes_in(block->segment, block->length);
    pool_block *after = block_after(block);
    if (is_free(after)) {
        unlist(after);
        merge(block, after);
    }
    pool_block *before = block_before(block);
    if (is_free(before)) {
        unlist(before);
        merge(before, block);
        block = before;
    }
    list_as_free(self, block);
}

void *pool_block_memory(const pool_block *block) { return block->segment->memory; }

size_t pool_block_offset(const pool_block *block) {
    return bytes_in(block->segment, (size_t)(block - block->segment->records));
}

static void drop_segment(pool *self, pool_segment **link) {
    pool_segment *segment = *link;
    *link = segment->next;
    self->bytes_reserved -= bytes_in(segment, segment->length);
    self->driver.give_back(segment->memory);
    free(segment);
}

void pool_empty_cache(pool *self) {
    for (pool_segment **link = &self->segments; *link;) {
        pool_block *first = (*link)->records;
        if (is_free(first) && !block_after(first)) {
            unlist(first);
            drop_segment(self, link);
        } else {
            link = &(*link)->next;
        }
    }
}

void pool_finish(pool *self) {
    while (self->segments) {
        drop_segment(self, &self->segments);
    }
    *self = (pool){.driver = self->driver};
}
