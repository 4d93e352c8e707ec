/* Gives each node a shortest path: from a root if it has one, and else from what was lost. Steps
 * between the loop's own blocks count for nothing, since a chain of them reads as one. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_REACH_H
#define LEAKLOOP_EXPLAIN_HOLDERS_REACH_H

#include "explain/holder.h"
#include "explain/holders/graph.h"

typedef struct visit {
    node_id parent; /* NO_NODE at the head of a path */
    uint32_t depth; /* 1 at the head, and 0 for a node with no path yet */
    /* If held, the index of the root. In a cycle, the node that points back to the head. */
    uint32_t source;
    uint8_t kind;  /* a holder_kind */
    uint8_t round; /* the last that went through it */
} visit;

typedef struct node_queue {
    LIST(node_id) nodes;
    size_t taken;
} node_queue;

/* Starts as {0}. */
typedef struct reach {
    const graph *graph;
    LIST(visit) visits;  /* by node */
    LIST(node_id) order; /* a node comes after its parent, and siblings come together */
    node_queue from_loop, older;
    uint8_t round;
    bool follows_interior, keeps_to_lost;
    bool shuns_strays; /* for the caller to set */
} reach;

/* In this round. */
static inline bool reach_follows(const reach *reach, edge edge) {
    return edge.is_to_start || (reach->follows_interior &&
                                !(reach->shuns_strays && graph_is_stray(reach->graph, edge)));
}

/* Those that return a bool return false when out of memory. */
bool reach_open(reach *reach, const graph *graph);
void reach_release(reach *reach);

/* These forget every path, and those that start at no root. */
void reach_clear(reach *reach);
void reach_forget_losses(reach *reach);

/* A round adds roots and then spreads. Its roots compete by the length of the path, and a node
 * keeps the path that an earlier round gave it. */
void reach_begin_round(reach *reach, bool follows_interior);
void reach_add_root(reach *reach, node_id node, uint32_t root);
void reach_spread(reach *reach);

/* Classes the nodes that no root has reached as lost or as part of a lost cycle: all of them, or
 * only those that are known to be lost. */
bool reach_class_the_rest(reach *reach, bool takes_all);

#endif
