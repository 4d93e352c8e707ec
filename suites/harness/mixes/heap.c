#include "heap.h"

#include <stdlib.h>

typedef struct request {
    void **slot;
    size_t size;
    unsigned path;
    change change;
} request;

static request queue[65536];
static size_t queued;

/* Written after each call, so that no call becomes a jump and no two paths are merged. */
static volatile unsigned last_path;

static __attribute__((noinline)) void *wrapper(void *old, size_t size) {
    void *block = realloc(old, size);
    last_path = 2 * PATHS;
    return block;
}

#define PATH(number, allocate)                                                                     \
    static void *path_##number(void *old, size_t size) {                                           \
        void *block = allocate(old, size);                                                         \
        last_path = number;                                                                        \
        return block;                                                                              \
    }

PATH(0, realloc)
PATH(1, realloc)
PATH(2, realloc)
PATH(3, realloc)
PATH(4, realloc)
PATH(5, wrapper)
PATH(6, wrapper)
PATH(7, wrapper)
PATH(8, wrapper)
PATH(9, wrapper)

static void *(*const paths[2 * PATHS])(void *, size_t) = {path_0, path_1, path_2, path_3, path_4,
                                                          path_5, path_6, path_7, path_8, path_9};

void heap_queue(unsigned path, void **slot, size_t size, change change) {
    if (queued == sizeof queue / sizeof *queue) {
        abort();
    }
    queue[queued++] = (request){slot, size, path, change};
}

void heap_flush(void) {
    for (const request *each = queue; each < queue + queued; each++) {
        void *old = *each->slot;
        change change = each->change;
        if (change == FREE_THEN_ALLOCATE) {
            free(old);
        }
        void *resized = change == REALLOCATE ? old : NULL;
        *each->slot = each->size ? paths[each->path](resized, each->size) : NULL;
        if (change == ALLOCATE_THEN_FREE) {
            free(old);
        }
    }
    queued = 0;
}
