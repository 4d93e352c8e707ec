/* jemalloc's own calls. Some libraries use these whenever the symbols exist, and a linker may drop
 * jemalloc once leakloop defines them, so each also works on top of plain malloc. */
#include "hooks/heap/allocator.h"

#include <string.h>

enum { FLAG_LOG_ALIGNMENT = 0x3f, FLAG_ZERO = 0x40 };

/* These two go through the program's own malloc, which may be a sanitizer's, and are counted there.
 */
static void *plain_mallocx(size_t size, int flags) {
    size_t alignment = (size_t)1 << (flags & FLAG_LOG_ALIGNMENT);
    void *block;
    if (posix_memalign(&block, alignment < 16 ? 16 : alignment, size) != 0) {
        return NULL;
    }
    return flags & FLAG_ZERO ? memset(block, 0, malloc_usable_size(block)) : block;
}

static void *plain_rallocx(void *block, size_t size, int flags) {
    void *moved = plain_mallocx(size, flags);
    if (moved) {
        size_t old_size = malloc_usable_size(block);
        memcpy(moved, block, old_size < size ? old_size : size);
        free(block);
    }
    return moved;
}

EXPORT void *mallocx(size_t size, int flags) {
    return resolved()->is_on_jemalloc ? counted(next.mallocx(size, flags), size, CALLER)
                                      : plain_mallocx(size, flags);
}

EXPORT void *rallocx(void *block, size_t size, int flags) {
    if (!resolved()->is_on_jemalloc) {
        return plain_rallocx(block, size, flags);
    }
    resize resize = resize_begin(block);
    void *moved = next.rallocx(block, size, flags);
    if (moved) {
        resize_end(resize, moved, size, CALLER);
    } else {
        resize_failed(resize, block, size);
    }
    return moved;
}

EXPORT size_t xallocx(void *block, size_t size, size_t extra, int flags) {
    size_t real_size = resolved()->is_on_jemalloc ? next.xallocx(block, size, extra, flags)
                                                  : malloc_usable_size(block);
    if (real_size >= size) {
        size_t requested = real_size - size < extra ? real_size : size + extra;
        resize_end(resize_begin(block), block, requested, CALLER);
    }
    return real_size;
}

EXPORT void dallocx(void *block, int flags) {
    if (resolved()->is_on_jemalloc) {
        uncount(block);
        next.dallocx(block, flags);
    } else {
        free(block);
    }
}

EXPORT void sdallocx(void *block, size_t size, int flags) {
    if (resolved()->is_on_jemalloc) {
        uncount(block);
        next.sdallocx(block, size, flags);
    } else {
        free(block);
    }
}
