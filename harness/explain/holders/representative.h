/* Picks the one block whose path speaks for a site, so that a stray pointer to a few of them does
 * not decide. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_REPRESENTATIVE_H
#define LEAKLOOP_EXPLAIN_HOLDERS_REPRESENTATIVE_H

#include "explain/holders/reach.h"
#include "explain/holders/site_blocks.h"

typedef struct representative {
    node_id node;          /* NO_NODE if most have no path, or there are none */
    uint32_t unseen_links; /* by which its chain goes on, in blocks that have no stack */
    uint64_t peers;        /* the site's blocks that are of its kind, itself included */
} representative;

/* Returns false when out of memory. */
bool representative_pick(const reach *reach, const site_blocks *site_blocks, size_t root_count,
                         representative *result);

/* A graph's leak has hundreds of sites, and a pick for each would take minutes. Sites whose
 * blocks hang from the same place can share one answer. */

/* Starts as {0}. */
typedef struct ancestors {
    LIST(node_id) ancestors; /* by node: the first on its path that has a stack, or a lost head */
} ancestors;

/* Returns false when out of memory. */
bool ancestors_open(ancestors *ancestors, const reach *reach);
void ancestors_release(ancestors *ancestors);

/* Equal for such sites. 0 if most of the site's blocks have no such place in common. */
uint64_t common_ancestor_of(const ancestors *ancestors, const reach *reach,
                            const site_blocks *site_blocks);

#endif
