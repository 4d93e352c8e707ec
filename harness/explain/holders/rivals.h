/* A stale pointer into the middle of a chain is the shortest way to all that lies beyond it, which
 * may be most of the chain. The true holder has the chain by one end, and so reaches more. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_RIVALS_H
#define LEAKLOOP_EXPLAIN_HOLDERS_RIVALS_H

#include "explain/holders/reach.h"
#include "explain/holders/roots.h"
#include "explain/holders/voters.h"

/* Each costs a pass over the graph. */
enum { MOST_RIVALS = 8 };

/* Starts with only `all` and `roots` set. */
typedef struct rivals {
    const reach *all;
    const roots *roots;
    reach alone; /* from the one root that was last asked about */
    uint32_t lone_root;
    bool is_open;
    struct rival {
        uint32_t root;
        LIST(uint32_t) blocks_by_stack;
    } known[MOST_RIVALS];
    size_t known_count;
} rivals;

/* Tries `winner` against the named roots of the oldest and the newest voter. If one of them reaches
 * more voters than `winner` was credited with, returns its paths until the next call. Else NULL. */
const reach *rivals_challenge(rivals *rivals, uint32_t winner, const voters *voters);

void rivals_release(rivals *rivals);

#endif
