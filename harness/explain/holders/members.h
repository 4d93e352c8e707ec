/* Writes the start of a path as the program would: `trainer->results`, `model.layers[2].cache`. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_MEMBERS_H
#define LEAKLOOP_EXPLAIN_HOLDERS_MEMBERS_H

#include "base/text.h"
#include "explain/holders/graph.h"

/* Where in a variable of a known type the path's first pointer lies. */
typedef struct typed_root {
    uint64_t type; /* a type_id of symbols/query.h */
    size_t offset;
} typed_root;

/* Starts as {0}. */
typedef struct members {
    text suffix;           /* what follows the variable's name */
    size_t passed;         /* the path's blocks that this leads through */
    const char *container; /* the name of the standard type that it ends at, or NULL */
    bool points_to_record; /* the last pointer's type has a struct or class as its target */
} members;

/* It stops at the pointer to what grows. `into` is how far into the first block the root points. */
void members_along(members *members, typed_root root, size_t into, const graph *graph,
                   memory *memory, const node_id *path, size_t length);

#endif
