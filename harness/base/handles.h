/* A hash table from a driver's handle or address to a record of fixed size. Not thread-safe. Starts
 * with only `record_size` set. */
#ifndef LEAKLOOP_BASE_HANDLES_H
#define LEAKLOOP_BASE_HANDLES_H

#include "base/pages.h"

#include <stdint.h>

typedef struct handles {
    size_t record_size;
    size_t count;
    buffer buckets;
    struct handle_node *spare;
    arena nodes;
} handles;

/* Records never move. `handle` must not be in the table. Returns a zeroed record, or NULL when out
 * of memory. */
void *handles_add(handles *handles, uint64_t handle);

/* Returns NULL if there is none. */
void *handles_find(const handles *handles, uint64_t handle);

void handles_remove(handles *handles, uint64_t handle);

/* Leaves it empty, and ready for use. */
void handles_release(handles *handles);

/* `visit` may remove the record that it is given, and no other. */
void handles_each(const handles *handles,
                  void (*visit)(uint64_t handle, void *record, void *context), void *context);

#endif
