#include "core/memory.h"

#include <engine/error.h>
#include <stdlib.h>

static void *report_failure(void *block, size_t count, size_t size) {
    if (!block) {
        engine_fail("out of memory for %zu x %zu bytes", count, size);
    }
    return block;
}

void *host_allocate(size_t count, size_t size) {
    return report_failure(calloc(count, size), count, size);
}

void *host_make_room(void *items, size_t count, size_t *capacity, size_t size) {
    if (count < *capacity) {
        return items;
    }
    size_t larger = 2 * count + 1;
    void *moved = realloc(items, larger * size);
    if (moved) {
        *capacity = larger;
    }
    return report_failure(moved, larger, size);
}
