/* The malloc family. Inside a loop each block is counted, and outside it enters the census. */
#include "hooks/heap/allocator.h"

#include <errno.h>

extern __attribute__((weak)) size_t __sanitizer_get_allocated_size(const volatile void *block);

/* LeakSanitizer excuses the loader's blocks only if it sees the loader as their caller, so under a
 * sanitizer these calls must leave no frame. */
ALWAYS_INLINE bool only_passes_on(void) { return !LIKELY(!__sanitizer_get_allocated_size); }

/* Apart from malloc(), so that the way through outside a loop saves few registers. */
static __attribute__((noinline)) void *malloc_counted(size_t size, const void *return_address,
                                                      const void *frame) {
    void *block = next.malloc(size);
    blocks_add(block, size, return_address, frame);
    return block;
}

EXPORT void *malloc(size_t size) {
    if (interposing()) {
        return malloc_counted(size, CALLER);
    }
    if (only_passes_on()) {
        return next.malloc(size);
    }
    void *block = next.malloc(size);
    return census_add(block, size, origin_key(CALLER));
}

static __attribute__((noinline)) void free_counted(void *block) {
    uncount(block);
    next.free(block);
}

EXPORT void free(void *block) {
    if (!interposing() && census_remove_quickly(block)) {
        next.free(block);
    } else {
        free_counted(block);
    }
}

EXPORT void free_sized(void *block, size_t size);
EXPORT void free_sized(void *block, size_t size) {
    (void)size;
    free(block);
}

EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size);
EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size) {
    (void)alignment;
    (void)size;
    free(block);
}

EXPORT void *calloc(size_t count, size_t size) {
    if (only_passes_on()) {
        return next.calloc(count, size);
    }
    return counted(next.calloc(count, size), count * size, CALLER);
}

EXPORT void *realloc(void *block, size_t size) {
    if (only_passes_on()) {
        return next.realloc(block, size);
    }
    if (!block) {
        return counted(next.realloc(NULL, size), size, CALLER);
    }
    resize resize = resize_begin(block);
    void *moved = next.realloc(block, size);
    if (moved || size == 0) {
        resize_end(resize, moved, size, CALLER);
    } else {
        resize_failed(resize, block, size);
    }
    return moved;
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size) {
    int error = next.posix_memalign(block, alignment, size);
    if (error != EINVAL) {
        counted(error ? NULL : *block, size, CALLER);
    }
    return error;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    return counted(resolved()->aligned_alloc(alignment, size), size, CALLER);
}

EXPORT void *memalign(size_t alignment, size_t size) {
    return counted(resolved()->memalign(alignment, size), size, CALLER);
}

EXPORT void *valloc(size_t size) { return counted(resolved()->valloc(size), size, CALLER); }

EXPORT void *pvalloc(size_t size) { return counted(resolved()->pvalloc(size), size, CALLER); }
