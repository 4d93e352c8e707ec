/* Host memory for bookkeeping. Both calls set engine_error() when they return NULL. */
#ifndef ENGINE_CORE_MEMORY_H
#define ENGINE_CORE_MEMORY_H

#include <stddef.h>

/* Zeroed; release with free(). */
void *host_allocate(size_t count, size_t size);

/* Returns `items` with room for one more than `count`. On failure the old array stays valid. */
void *host_make_room(void *items, size_t count, size_t *capacity, size_t size);

#endif
