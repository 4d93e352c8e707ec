/* CPython's collector links every container to its neighbours. To a scan for pointers, those links
 * would make each object hold all the others. For the loop's thread. */
#ifndef LEAKLOOP_EXPLAIN_PYTHON_OBJECTS_H
#define LEAKLOOP_EXPLAIN_PYTHON_OBJECTS_H

#include "base/memory.h"
#include "base/text.h"

/* Notes a type whose objects are linked. Returns false when out of memory. */
bool python_objects_know_type(uintptr_t type);
void python_objects_forget_types(void);
bool python_objects_are_known(void);

/* To the next object's links and to the previous one's, with flags in the lowest bits. */
enum { COLLECTOR_LINKS = 2, LINK_FLAGS = 3 };

/* The links may follow a dict's two words, and the two of the debug allocator. */
enum { LAST_LINK = 5 };

/* `words` are the first of a block. Returns the index of its two links, or `count` if it has none.
 */
size_t python_objects_find_links(const uintptr_t *words, size_t count);

/* Whether the two words at `links` are in one of the collector's lists. Any address will do. */
bool python_objects_are_linked(memory *memory, uintptr_t links);

/* If a live object of Python's lies in the block, it adds the name of its class and returns its
 * count of references. Else it returns 0. */
uint64_t python_objects_add_class(text *out, memory *memory, span block);

#endif
