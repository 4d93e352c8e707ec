/* The malloc family. Inside a loop each block is counted, and outside it enters the census. */
#include "hooks/heap/allocator.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

/* This runs at the first allocation, before there can be a second thread. dlsym may allocate, and
 * copes with being refused. */
static bool find_allocator(void) {
    static bool searching;
    if (searching) {
        return false;
    }
    searching = true;
    next_allocator = (allocator){
        .malloc = dlsym(RTLD_NEXT, "malloc"),
        .free = dlsym(RTLD_NEXT, "free"),
        .calloc = dlsym(RTLD_NEXT, "calloc"),
        .realloc = dlsym(RTLD_NEXT, "realloc"),
        .posix_memalign = dlsym(RTLD_NEXT, "posix_memalign"),
    };
    heap_census.is_kept = !under_sanitizer() && !under_valgrind();
    return true;
}

static void *first_malloc(size_t size) {
    return find_allocator() ? next_allocator.malloc(size) : NULL;
}

static void first_free(void *block) {
    if (find_allocator()) {
        next_allocator.free(block);
    }
}

static void *first_calloc(size_t count, size_t size) {
    return find_allocator() ? next_allocator.calloc(count, size) : NULL;
}

static void *first_realloc(void *block, size_t size) {
    return find_allocator() ? next_allocator.realloc(block, size) : NULL;
}

static int first_posix_memalign(void **block, size_t alignment, size_t size) {
    return find_allocator() ? next_allocator.posix_memalign(block, alignment, size) : ENOMEM;
}

allocator next_allocator = {first_malloc, first_free, first_calloc, first_realloc,
                            first_posix_memalign};

extent allocator_extent(void) { return extent_around(NEXT(malloc)); }

extern __attribute__((weak)) size_t __sanitizer_get_allocated_size(const volatile void *block);

/* LeakSanitizer excuses the loader's blocks only if it sees the loader as their caller, so under a
 * sanitizer these calls must leave no frame. */
ALWAYS_INLINE bool only_passes_on(void) { return !LIKELY(!__sanitizer_get_allocated_size); }

/* Apart from malloc(), so that the way through outside a loop saves few registers. */
static __attribute__((noinline)) void *malloc_counted(size_t size, const void *return_address,
                                                      const void *frame) {
    void *block = next_allocator.malloc(size);
    blocks_add(block, size, return_address, frame);
    return block;
}

EXPORT void *malloc(size_t size) {
    if (interposing()) {
        return malloc_counted(size, CALLER);
    }
    if (only_passes_on()) {
        return next_allocator.malloc(size);
    }
    void *block = next_allocator.malloc(size);
    return census_add(block, size, origin_key(CALLER));
}

static __attribute__((noinline)) void free_counted(void *block) {
    uncount(block);
    next_allocator.free(block);
}

EXPORT void free(void *block) {
    if (!interposing() && census_remove_quickly(block)) {
        next_allocator.free(block);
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
        return next_allocator.calloc(count, size);
    }
    return counted(next_allocator.calloc(count, size), count * size, CALLER);
}

EXPORT void *realloc(void *block, size_t size) {
    if (only_passes_on()) {
        return next_allocator.realloc(block, size);
    }
    if (!block) {
        return counted(next_allocator.realloc(NULL, size), size, CALLER);
    }
    resize resize = resize_begin(block);
    void *moved = next_allocator.realloc(block, size);
    if (moved || size == 0) {
        resize_end(resize, moved, size, CALLER);
    } else {
        resize_failed(resize, block, size);
    }
    return moved;
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size) {
    int error = next_allocator.posix_memalign(block, alignment, size);
    if (error != EINVAL) {
        counted(error ? NULL : *block, size, CALLER);
    }
    return error;
}

static void *_Atomic next_aligned_alloc, *_Atomic next_memalign, *_Atomic next_valloc,
    *_Atomic next_pvalloc;

#define RARE(function) ((__typeof__(&(function)))next_definition(&next_##function, #function))

/* A look-up wipes out what dlerror() has to say, so it must not happen behind the program's back.
 */
__attribute__((constructor)) static void find_rare_calls(void) {
    (void)RARE(aligned_alloc);
    (void)RARE(memalign);
    (void)RARE(valloc);
    (void)RARE(pvalloc);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    return counted(RARE(aligned_alloc)(alignment, size), size, CALLER);
}

EXPORT void *memalign(size_t alignment, size_t size) {
    return counted(RARE(memalign)(alignment, size), size, CALLER);
}

EXPORT void *valloc(size_t size) { return counted(RARE(valloc)(size), size, CALLER); }

EXPORT void *pvalloc(size_t size) { return counted(RARE(pvalloc)(size), size, CALLER); }
