/* The malloc family. Inside a loop each block is counted, and outside it enters the block table. */
#include "base/limits.h"
#include "hooks/heap/allocator.h"

#include <errno.h>

extern __attribute__((weak)) size_t __sanitizer_get_allocated_size(const volatile void *block);

/* LeakSanitizer excuses the loader's blocks only if it sees the loader as their caller, so under a
 * sanitizer these calls must leave no frame. */
ALWAYS_INLINE bool only_passes_on(void) { return !LIKELY(!__sanitizer_get_allocated_size); }

/* Apart from malloc(), so that each way through saves only the registers that it needs. */
static __attribute__((noinline)) void *malloc_in_loop(size_t size, const void *return_address,
                                                      const void *frame) {
    void *block = GIVING_WAY(size, next.malloc(size));
    blocks_add(block, size, return_address, frame);
    return block;
}

static __attribute__((noinline)) void *malloc_outside_loop(size_t size, size_t key) {
    return block_table_add(GIVING_WAY(size, next.malloc(size)), size, key);
}

EXPORT void *malloc(size_t size) {
    if (interposing()) {
        return malloc_in_loop(size, CALLER);
    }
    return only_passes_on() ? next.malloc(size) : malloc_outside_loop(size, origin_key(CALLER));
}

static __attribute__((noinline)) void free_slowly(void *block) {
    uncount(block);
    next.free(block);
}

EXPORT void free(void *block) {
    if (interposing() ? blocks_remove_quickly(block) : block_table_remove_quickly(block)) {
        next.free(block);
    } else {
        free_slowly(block);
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
    return counted(GIVING_WAY(count * size, next.calloc(count, size)), count * size, CALLER);
}

ALWAYS_INLINE void *reallocate(void *block, size_t size, const void *return_address,
                               const void *frame) {
    if (only_passes_on()) {
        return next.realloc(block, size);
    }
    if (!block) {
        return counted(GIVING_WAY(size, next.realloc(NULL, size)), size, return_address, frame);
    }
    resize resize = resize_begin(block);
    void *moved = next.realloc(block, size);
    /* Outside a loop the old size is not at hand, and no verdict is at stake. */
    if (!moved && size > 0 &&
        give_way_to(resize.is_in_loop ? size - smaller(size, resize.old.size) : 0)) {
        moved = next.realloc(block, size);
    }
    if (moved || size == 0) {
        resize_end(resize, moved, size, return_address, frame);
    } else {
        resize_failed(resize, block, size);
    }
    return moved;
}

EXPORT void *realloc(void *block, size_t size) { return reallocate(block, size, CALLER); }

/* libc's calls realloc, but that of another allocator does not. */
EXPORT void *reallocarray(void *block, size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total)) {
        errno = ENOMEM;
        return NULL;
    }
    return reallocate(block, total, CALLER);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size) {
    int error = next.posix_memalign(block, alignment, size);
    if (error == ENOMEM && give_way_to(size)) {
        error = next.posix_memalign(block, alignment, size);
    }
    if (error != EINVAL) {
        counted(error ? NULL : *block, size, CALLER);
    }
    return error;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    return counted(GIVING_WAY(size, resolved()->aligned_alloc(alignment, size)), size, CALLER);
}

EXPORT void *memalign(size_t alignment, size_t size) {
    return counted(GIVING_WAY(size, resolved()->memalign(alignment, size)), size, CALLER);
}

EXPORT void *valloc(size_t size) {
    return counted(GIVING_WAY(size, resolved()->valloc(size)), size, CALLER);
}

EXPORT void *pvalloc(size_t size) {
    return counted(GIVING_WAY(size, resolved()->pvalloc(size)), size, CALLER);
}
