/* The names of C++ types, as people write them. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_CLASSES_H
#define LEAKLOOP_EXPLAIN_HOLDERS_CLASSES_H

#include "base/text.h"
#include "explain/holders/graph.h"

/* Without default template arguments and the library's inner namespaces. */
void classes_add_readable(text *out, const char *name);

/* Adds the class of a block that starts with a table of virtual functions or is an object of
 * Python's, which needs no debug information. For a block from make_shared it is that of the
 * object. Returns whether it knows. */
bool classes_add_of_block(text *out, memory *memory, const node *block);

/* Whether the block has the counts of a shared_ptr. */
bool classes_is_shared(memory *memory, const node *block);

/* Whether the block is a FILE. */
bool classes_is_stream(memory *memory, const node *block);

#endif
