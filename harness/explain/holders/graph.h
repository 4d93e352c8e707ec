/* Some of the program's blocks and mappings, and which of them point to which. Building it takes no
 * lock. */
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
    bool is_mapping : 1, is_from_loop : 1, has_origin : 1, is_own_work : 1;
    bool is_owned : 1; /* it and a block that points to its start are from the loop */
    bool is_lost : 1;  /* all of the process has been read, and nothing leads to it */
} node;

typedef LIST(node) node_list;

/* An empty block still has an address. */
static inline span node_span(const node *node) {
    return (span){node->start, node->start + (node->size ? node->size : 1)};
}

/* A pointer to a block's start is more likely to own it than one to its inside. */
typedef struct edge {
    uint32_t target : 30;
    uint32_t is_to_start : 1;
    uint32_t is_far : 1; /* further in than a header, an alignment or a list's link explains */
} edge;

static inline bool node_lies_on(const node *node, const buffer *own) {
    return node->start < (uintptr_t)own->data + own->capacity &&
           node_span(node).end > (uintptr_t)own->data;
}

enum { FILTER_PAGE_BITS = 12, FILTER_PAGES = 1 << 22 };
enum { REGION_BITS = 34, REGIONS = 1 << 14 };

/* Starts with only `room` set. */
typedef struct graph {
    uint64_t room; /* in bytes, for the graph and all that a search keeps beside it */
    bool is_out_of_room;
    node_list nodes; /* by address */
    LIST(edge) edges;
    LIST(uintptr_t) landmarks;        /* the start of every so many nodes */
    uint8_t regions[REGIONS / 8 + 1]; /* a bit for each that has a node, and one for no address */
    LIST(uint8_t) filter;             /* a bit for each page that may have a node on it */
} graph;

/* Beyond those that it has. */
size_t graph_room_for_nodes(const graph *graph);

/* Takes over more nodes and forgets the edges. Returns false when out of room. */
bool graph_add_nodes(graph *graph, node_list *added);

/* Out of room, the edges that were found are still true. */
void graph_find_edges(graph *graph, memory *memory);

node_id graph_search(const graph *graph, uintptr_t address);

/* The node that `address` points into, or NO_NODE. */
static inline node_id graph_node_at(const graph *graph, uintptr_t address) {
    size_t page = (address >> FILTER_PAGE_BITS) % FILTER_PAGES;
    /* Data that is no pointer fails this first test, predictably, whatever it is. */
    size_t region = address >> REGION_BITS < REGIONS ? address >> REGION_BITS : REGIONS;
    return graph->regions[region / 8] >> region % 8 & 1 &&
                   graph->filter.items[page / 8] >> page % 8 & 1
               ? graph_search(graph, address)
               : NO_NODE;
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
