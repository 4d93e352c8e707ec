/* The allocator behind leakloop, and what the interposed calls share. */
#ifndef LEAKLOOP_METERS_HEAP_ALLOCATOR_H
#define LEAKLOOP_METERS_HEAP_ALLOCATOR_H

#include "meters/heap/blocks.h"

typedef struct allocator {
    void *(*malloc)(size_t size);
    void (*free)(void *block);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    int (*posix_memalign)(void **block, size_t alignment, size_t size);
} allocator;

/* Usable from the first instruction: each function starts as one that looks up the real ones. */
extern HIDDEN allocator next_allocator;

/* The file that holds the real malloc. */
extent allocator_extent(void);

/* The last two arguments of blocks_add(), for use in the function that the program called. */
#define CALLER __builtin_return_address(0), __builtin_dwarf_cfa()

ALWAYS_INLINE bool interposing(void) {
    return atomic_load_explicit(&heap_blocks.interposing, memory_order_acquire);
}

ALWAYS_INLINE void *counted(void *block, size_t size, const void *return_address,
                            const void *frame) {
    if (interposing()) {
        blocks_add(block, size, return_address, frame);
    }
    return block;
}

ALWAYS_INLINE void uncount(void *block) {
    if (interposing()) {
        blocks_remove(block);
    }
}

#endif
