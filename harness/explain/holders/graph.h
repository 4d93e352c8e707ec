/* The program's blocks and mappings, and which of them point to which. Building it takes no lock.
 */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_GRAPH_H
#define LEAKLOOP_EXPLAIN_HOLDERS_GRAPH_H

#include "base/memory.h"
#include "stacks/stacks.h"

typedef uint32_t node_id;
#define NO_NODE UINT32_MAX

typedef struct node {
    uintptr_t start;
    size_t size;
    uint32_t first_edge;
    uint32_t birth;
    stack_id stack;
    uint16_t site; /* the heap's, or NO_SITE */
    bool is_mapping : 1, is_from_loop : 1, has_origin : 1;
    bool is_owned : 1; /* it and a block that points to its start are from the loop */
} node;

/* A pointer to a block's start is more likely to own it than one to its inside. */
typedef struct edge {
    uint32_t target : 30;
    uint32_t is_to_start : 1;
    uint32_t is_far : 1; /* further in than a header, an alignment or a list's link explains */
} edge;

typedef struct graph_limits {
    uint64_t nodes, roots, edges, bytes;
} graph_limits;

typedef enum shortfall {
    SHORT_OF_NOTHING,
    SHORT_OF_NODES,
    SHORT_OF_ROOTS,
    SHORT_OF_EDGES,
    SHORT_OF_BYTES,
    SHORT_OF_MEMORY,
} shortfall;

/* Starts with only the first three set. */
typedef struct graph {
    graph_limits limits;
    bool is_glance; /* leaves out the older blocks and mappings that have no stack */
    bool is_wary;   /* slower, and takes for a pointer whatever may be one in disguise */
    shortfall shortfall;
    LIST(node) nodes; /* by address */
    LIST(edge) edges;
    LIST(uintptr_t) landmarks; /* the start of every so many nodes */
    span covered;
} graph;

/* Call with the mmap meter's lock. */
void graph_add_mappings(graph *graph);

/* Adds the blocks to those. Returns false, with a shortfall, unless it has them all. */
bool graph_find_nodes(graph *graph, const memory *memory);

/* With a shortfall, the edges that were found are still true. */
void graph_find_edges(graph *graph, memory *memory);

/* Returns false, with a shortfall, once it has read as much as it may. */
bool graph_scan(graph *graph, memory *memory, span wanted, uintptr_t ahead, words_visitor *visit,
                void *context);

node_id graph_search(const graph *graph, uintptr_t address);

/* The node that `address` points into, or NO_NODE. */
static inline node_id graph_node_at(const graph *graph, uintptr_t address) {
    return span_holds(graph->covered, address) ? graph_search(graph, address) : NO_NODE;
}

/* One word can be both past the end of a block and just before the next. */
enum { MOST_READINGS = 2 };

size_t graph_nodes_in_disguise(const graph *graph, uintptr_t word, uintptr_t next_word,
                               node_id found[MOST_READINGS]);

/* Those that the first of so many words, which were found in memory, may point to. Returns how
 * many. */
static inline size_t graph_nodes_for(const graph *graph, const uintptr_t *words, size_t count,
                                     node_id found[MOST_READINGS]) {
    *found = graph_node_at(graph, words[0]);
    return *found == NO_NODE && graph->is_wary
               ? graph_nodes_in_disguise(graph, words[0], count > 1 ? words[1] : 0, found)
               : *found != NO_NODE;
}

static inline const edge *graph_edges_begin(const graph *graph, node_id id) {
    return graph->edges.items + graph->nodes.items[id].first_edge;
}

static inline const edge *graph_edges_end(const graph *graph, node_id id) {
    return id + 1 < graph->nodes.count ? graph_edges_begin(graph, id + 1)
                                       : graph->edges.items + graph->edges.count;
}

/* `source` is NULL for a root. */
edge graph_edge_for(const graph *graph, const node *source, node_id target, uintptr_t pointer);

/* Such a pointer seldom owns the block. It is what a table still has of one that was dropped. */
static inline bool graph_is_stray(const graph *graph, edge edge) {
    return !edge.is_to_start && (edge.is_far || graph->nodes.items[edge.target].is_owned);
}

bool graph_has_only_strays(const graph *graph, node_id from, node_id to);

void graph_release(graph *graph);

#endif
