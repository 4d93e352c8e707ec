/* The blocks of the one site that is being asked about. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_SITE_BLOCKS_H
#define LEAKLOOP_EXPLAIN_HOLDERS_SITE_BLOCKS_H

#include "explain/holders/graph.h"
#include "meters/meter.h"

typedef struct births {
    uint32_t first, last;
    size_t count;
} births;

#define NO_BIRTHS ((births){.first = UINT32_MAX})

static inline void births_add(births *births, const node *node) {
    births->first = node->birth < births->first ? node->birth : births->first;
    births->last = node->birth > births->last ? node->birth : births->last;
    births->count++;
}

/* Starts as {0}. */
typedef struct site_blocks {
    graph *graph;
    LIST(node_id) nodes;
    LIST(bool) by_node, by_stack;
    LIST(node_id) first_of_stack, next_of_node; /* each a node plus one, or 0 for none */
    births births;
    bool takes_older;
} site_blocks;

/* Returns false when out of memory. */
bool site_blocks_open(site_blocks *site_blocks, graph *graph);
void site_blocks_release(site_blocks *site_blocks);

/* Replaces them with the blocks from `asked`. This may take a meter's lock. */
void site_blocks_select(site_blocks *site_blocks, const stack *asked, const meter *meter);

#endif
