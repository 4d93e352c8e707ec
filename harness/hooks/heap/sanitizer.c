#include "hooks/heap/sanitizer.h"

#include "hooks/heap/blocks.h"

/* gcc 12 has no header for these. */
#define WEAK extern __attribute__((weak))
WEAK int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void *, size_t),
                                                   void (*)(const volatile void *));
WEAK int __sanitizer_get_ownership(const volatile void *block);
WEAK size_t __sanitizer_get_allocated_size(const volatile void *block);
WEAK size_t __asan_get_alloc_stack(void *block, void **frames, size_t size, int *thread);

static void on_malloc(const volatile void *block, size_t size) {
    if (!blocks_recording()) {
        return;
    }
    /* Our own return address lies in the sanitizer; the program's is its second frame. */
    void *frames[2] = {NULL, NULL};
    int thread;
    if (__asan_get_alloc_stack) {
        __asan_get_alloc_stack((void *)block, frames, 2, &thread);
    }
    blocks_add((void *)block, size, frames[1], __builtin_frame_address(0));
}

static void on_free(const volatile void *block) {
    if (blocks_recording()) {
        blocks_remove((void *)block);
    }
}

bool sanitizer_hook(void) {
    static bool hooked;
    if (!hooked && __sanitizer_install_malloc_and_free_hooks) {
        hooked = __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free) != 0;
    }
    return hooked;
}

size_t sanitizer_block_size(void *block) {
    return __sanitizer_get_ownership(block) ? __sanitizer_get_allocated_size(block) : 0;
}
