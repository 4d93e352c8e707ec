/* A caching allocator for memory that the host cannot touch. It takes large segments from a driver,
 * carves blocks from them, and keeps freed blocks for reuse, merged with their free neighbours.
 *
 * Only a new segment costs host memory. A pool has no lock of its own. */
#ifndef ENGINE_BACKENDS_POOL_H
#define ENGINE_BACKENDS_POOL_H

#include <stddef.h>

/* Small and large blocks never share a segment, so that a scalar cannot pin a large one. */
enum {
    POOL_SMALL_GRANULE = 256,
    POOL_SMALL_SEGMENT = 2 << 20,
    POOL_LARGEST_SMALL_BLOCK = 1 << 20,
    POOL_LARGE_GRANULE = 64 << 10,
    POOL_LARGE_SEGMENT = 16 << 20, /* or the block's own size, if that is more */
};

enum { POOL_KINDS = 2, POOL_BINS = 32 };

typedef struct pool_block pool_block;
typedef struct pool_segment pool_segment;

typedef struct pool_driver {
    /* Returns a handle, or NULL with the reason in engine_error(). */
    void *(*reserve)(size_t bytes);
    void (*give_back)(void *memory);
} pool_driver;

/* Set `driver` and zero the rest. A pool that has segments must not be moved. */
typedef struct pool {
    pool_driver driver;
    size_t bytes_in_use;
    size_t bytes_reserved;
    pool_segment *segments;
    pool_block *free_blocks[POOL_KINDS][POOL_BINS]; /* bin n: at least 2^n granules */
} pool;

/* Returns NULL with the reason in engine_error(). If the driver refuses a segment, the pool empties
 * its cache and asks once more. */
pool_block *pool_allocate(pool *self, size_t bytes);
void pool_release(pool *self, pool_block *block);

/* The driver's handle of the block's segment, and where in it the block starts, in bytes. */
void *pool_block_memory(const pool_block *block);
size_t pool_block_offset(const pool_block *block);

/* Gives back each segment that holds no block. */
void pool_empty_cache(pool *self);

/* Gives back every segment, whatever it holds. The pool can then be used again. */
void pool_finish(pool *self);

#endif
