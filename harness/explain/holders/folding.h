/* Cuts a path into the few steps that are worth reading, by where its blocks were allocated. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_FOLDING_H
#define LEAKLOOP_EXPLAIN_HOLDERS_FOLDING_H

#include "explain/holders/graph.h"
#include "stacks/symbols.h"

enum { MOST_FOLDS = 10, MAKERS_NAMED = 3 };

/* One block, or a run of them in which the same sites keep coming back. */
typedef struct fold {
    size_t first; /* its place on the path */
    uint64_t count;
    const frame *makers[MAKERS_NAMED]; /* the most frequent first; NULL past the last known */
    bool has_more_makers;
    bool is_all_mappings, is_all_from_loop, is_any_from_loop;
} fold;

typedef struct folded {
    fold folds[MOST_FOLDS];
    size_t count;
} folded;

/* The frames are taken from `arena`. Returns false when out of memory. */
bool fold_path(const graph *graph, const node_id *path, size_t length, arena *arena,
               folded *result);

#endif
