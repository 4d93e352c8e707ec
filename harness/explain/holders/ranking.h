/* Puts each block down to the most telling root that holds it. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_RANKING_H
#define LEAKLOOP_EXPLAIN_HOLDERS_RANKING_H

#include "explain/holders/reach.h"
#include "explain/holders/search.h"
#include "explain/holders/site_blocks.h"
#include "explain/holders/snapshot.h"

/* Starts with only the first four set. */
typedef struct ranking {
    snapshot *snapshot;
    site_blocks *site_blocks;
    const question *questions;
    size_t question_count;
    bool has_named_locals, has_mapped_roots;
} ranking;

/* Opens `reach`, and stops once it has the blocks in question. Returns false when out of memory. */
bool ranking_find_paths(ranking *ranking, reach *reach);

/* Whether no name accounts for the root, so that it may well be stale, or it is one of CPython's,
 * which lead to everything. */
bool root_is_weak(const root *root);

/* Whether no better root can turn up behind blocks that the graph lacks. `reaches_all` says that
 * all of the site's blocks have a path; a stale pointer into a chain reaches only some. */
bool root_is_unrivalled(const roots *roots, const root *root, bool reaches_all);

#endif
