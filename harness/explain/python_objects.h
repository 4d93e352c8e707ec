/* CPython's collector links every container to its neighbours. To a scan for pointers, those links
 * would make each object hold all the others. For the loop's thread. */
#ifndef LEAKLOOP_EXPLAIN_PYTHON_OBJECTS_H
#define LEAKLOOP_EXPLAIN_PYTHON_OBJECTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The addresses of the types whose objects are linked, in place of any given before. Returns false
 * when out of memory. */
bool python_objects_know_types(const uintptr_t *types, size_t count);

/* To the next object's links and to the previous one's, with flags in the lowest bits. */
enum { COLLECTOR_LINKS = 2, LINK_FLAGS = 3 };

/* `words` are the first of a block. Returns the index of its two links, or `count` if it has none.
 */
size_t python_objects_find_links(const uintptr_t *words, size_t count);

#endif
