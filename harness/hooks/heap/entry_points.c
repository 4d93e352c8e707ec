#include "hooks/heap/entry_points.h"

#include "hooks/heap/allocator.h"

#include <string.h>

provider providers[PROVIDERS] = {
    [LIBC] = {"libc.so", "malloc_usable_size", NULL},
    [LIBC_OWN] = {"libc.so", "malloc_usable_size", NULL},
    [MIMALLOC] = {"libmimalloc", "mi_usable_size", NULL},
    [TCMALLOC] = {"libtcmalloc", "tc_malloc_size", NULL},
    [TBB] = {"libtbbmalloc.", "scalable_msize", NULL},
    [PYTORCH] = {"libc10.so", "mi_usable_size", NULL},
    [PRELOADED] = {NULL, "malloc_usable_size", NULL},
};

/* clang-format off */

/* Each with its kind, and the size in terms of the arguments a, b and c. */
#define DOORS(X) \
    X(LIBC, malloc, allocates, a) X(LIBC, calloc, allocates, a * b) \
    X(LIBC, aligned_alloc, allocates, b) X(LIBC, memalign, allocates, b) \
    X(LIBC, posix_memalign, hands_out, c) X(LIBC, realloc, resizes, b) X(LIBC, free, frees, 0) \
    \
    X(LIBC_OWN, __libc_malloc, allocates, a) X(LIBC_OWN, __libc_calloc, allocates, a * b) \
    X(LIBC_OWN, __libc_memalign, allocates, b) X(LIBC_OWN, __libc_realloc, resizes, b) \
    X(LIBC_OWN, __libc_free, frees, 0) \
    \
    X(MIMALLOC, mi_malloc, allocates, a) X(MIMALLOC, mi_zalloc, allocates, a) \
    X(MIMALLOC, mi_malloc_small, allocates, a) X(MIMALLOC, mi_zalloc_small, allocates, a) \
    X(MIMALLOC, mi_calloc, allocates, a * b) X(MIMALLOC, mi_mallocn, allocates, a * b) \
    X(MIMALLOC, mi_malloc_aligned, allocates, a) X(MIMALLOC, mi_zalloc_aligned, allocates, a) \
    X(MIMALLOC, mi_calloc_aligned, allocates, a * b) X(MIMALLOC, mi_aligned_alloc, allocates, b) \
    X(MIMALLOC, mi_memalign, allocates, b) X(MIMALLOC, mi_posix_memalign, hands_out, c) \
    X(MIMALLOC, mi_new, allocates, a) X(MIMALLOC, mi_new_n, allocates, a * b) \
    X(MIMALLOC, mi_new_aligned, allocates, a) X(MIMALLOC, mi_new_nothrow, allocates, a) \
    X(MIMALLOC, mi_heap_malloc, allocates, b) X(MIMALLOC, mi_heap_zalloc, allocates, b) \
    X(MIMALLOC, mi_heap_calloc, allocates, b * c) X(MIMALLOC, mi_heap_malloc_aligned, allocates, b) \
    X(MIMALLOC, mi_strdup, copies, 0) X(MIMALLOC, mi_strndup, copies, 0) \
    X(MIMALLOC, mi_realloc, resizes, b) X(MIMALLOC, mi_reallocn, resizes, b * c) \
    X(MIMALLOC, mi_rezalloc, resizes, b) X(MIMALLOC, mi_recalloc, resizes, b * c) \
    X(MIMALLOC, mi_realloc_aligned, resizes, b) X(MIMALLOC, mi_reallocarray, resizes, b * c) \
    X(MIMALLOC, mi_free, frees, 0) X(MIMALLOC, mi_free_size, frees, 0) \
    X(MIMALLOC, mi_free_aligned, frees, 0) X(MIMALLOC, mi_free_size_aligned, frees, 0) \
    \
    X(TCMALLOC, tc_malloc, allocates, a) X(TCMALLOC, tc_calloc, allocates, a * b) \
    X(TCMALLOC, tc_memalign, allocates, b) X(TCMALLOC, tc_posix_memalign, hands_out, c) \
    X(TCMALLOC, tc_new, allocates, a) X(TCMALLOC, tc_newarray, allocates, a) \
    X(TCMALLOC, tc_realloc, resizes, b) X(TCMALLOC, tc_free, frees, 0) \
    X(TCMALLOC, tc_free_sized, frees, 0) X(TCMALLOC, tc_delete, frees, 0) \
    X(TCMALLOC, tc_delete_sized, frees, 0) X(TCMALLOC, tc_deletearray, frees, 0) \
    \
    X(TBB, scalable_malloc, allocates, a) X(TBB, scalable_calloc, allocates, a * b) \
    X(TBB, scalable_aligned_malloc, allocates, a) X(TBB, scalable_posix_memalign, hands_out, c) \
    X(TBB, scalable_realloc, resizes, b) X(TBB, scalable_aligned_realloc, resizes, b) \
    X(TBB, scalable_free, frees, 0) X(TBB, scalable_aligned_free, frees, 0) \
    \
    X(PYTORCH, _ZN3c109alloc_cpuEm, allocates, a) X(PYTORCH, _ZN3c108free_cpuEPv, frees, 0) \
    \
    X(PRELOADED, strdup, copies, 0) X(PRELOADED, strndup, copies, 0)

/* clang-format on */

#define NUMBER(provider, name, kind, size) DOOR_##name,
enum { DOORS(NUMBER) };

/* Every one takes up to three words, and ignores any that are passed beyond its own. */
typedef struct call {
    const entry_point *door;
    uintptr_t a, b, c;
    size_t size;
    const void *return_address, *frame;
} call;

static void *pass_on(const call *call) {
    void *(*original)(uintptr_t, uintptr_t, uintptr_t) = call->door->original;
    return original(call->a, call->b, call->c);
}

static void *allocates(const call *call) {
    return counted(pass_on(call), call->size, call->return_address, call->frame);
}

static void *copies(const call *call) {
    char *copy = pass_on(call);
    if (copy) {
        blocks_add_filled(copy, strlen(copy) + 1, call->return_address, call->frame);
    }
    return copy;
}

static void *hands_out(const call *call) {
    void *error = pass_on(call);
    if ((int)(intptr_t)error == 0) {
        counted(*(void **)call->a, call->size, call->return_address, call->frame);
    }
    return error;
}

static void *frees(const call *call) {
    this_thread.size_of_block = providers[call->door->provider].size_of;
    uncount((void *)call->a);
    this_thread.size_of_block = NULL;
    return pass_on(call);
}

static void *resizes(const call *call) {
    void *block = (void *)call->a;
    if (!block) {
        return allocates(call);
    }
    this_thread.size_of_block = providers[call->door->provider].size_of;
    resize resize = resize_begin(block);
    this_thread.size_of_block = NULL;
    void *moved = pass_on(call);
    if (moved || call->size == 0) {
        resize_end(resize, moved, call->size, call->return_address, call->frame);
    } else {
        resize_failed(resize, block, call->size);
    }
    return moved;
}

#define COUNTING(provider, name, kind, size)                                                       \
    static void *counting_##name(uintptr_t a, uintptr_t b, uintptr_t c) {                          \
        return kind(&(call){&entry_points[DOOR_##name], a, b, c, size, CALLER});                   \
    }
DOORS(COUNTING)

#define ENTRY(provider, name, kind, size) {provider, #name, counting_##name, NULL},
entry_point entry_points[] = {DOORS(ENTRY){0}};
