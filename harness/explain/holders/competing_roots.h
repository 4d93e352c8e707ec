/* A stale pointer into the middle of a chain is the shortest way to all that lies beyond it, which
 * may be most of the chain. The true holder has the chain by one end, and so reaches more. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_COMPETING_ROOTS_H
#define LEAKLOOP_EXPLAIN_HOLDERS_COMPETING_ROOTS_H

#include "explain/holders/reach.h"
#include "explain/holders/roots.h"
#include "explain/holders/site_blocks.h"

/* Each costs a pass over the graph. */
enum { MOST_COMPETITORS = 8 };

/* Starts with only `all` and `roots` set. */
typedef struct competing_roots {
    const reach *all;
    const roots *roots;
    reach alone; /* from the one root that was last asked about */
    uint32_t lone_root;
    bool is_open;
    struct competitor {
        uint32_t root;
        LIST(uint32_t) blocks_by_stack;
    } known[MOST_COMPETITORS];
    size_t known_count;
} competing_roots;

/* Tries `winner` against the named roots of the site's oldest and newest block. If one of them
 * reaches more of the site's blocks than `winner` was credited with, returns its paths until the
 * next call. Else NULL. */
const reach *competing_roots_try(competing_roots *competing_roots, uint32_t winner,
                                 const site_blocks *site_blocks);

void competing_roots_release(competing_roots *competing_roots);

#endif
