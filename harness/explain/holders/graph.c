#include "explain/holders/graph.h"

#include "explain/python_objects.h"
#include "hooks/heap/origins.h"

#include <string.h>

/* With what a search keeps for each. */
enum { BYTES_PER_NODE = 112, BYTES_PER_EDGE = 16 };

enum { NODES_PER_LANDMARK = 32 };

/* A gap this wide between two blocks costs more to copy than a second system call does. */
enum { WIDEST_GAP_COPIED = 4096 };

static size_t end_of_run(const node *nodes, size_t at, size_t count) {
    while (at < count && ++at < count && nodes[at - 1].start <= nodes[at].start) {
    }
    return at;
}

/* Returns whether that left a single run. */
static bool merge_runs(const node *from, node *into, size_t count) {
    size_t runs = 0;
    for (size_t at = 0; at < count; runs++) {
        size_t left = at, middle = end_of_run(from, left, count);
        size_t right = middle, end = end_of_run(from, middle, count);
        for (; at < end; at++) {
            bool takes_left =
                right == end || (left < middle && from[left].start <= from[right].start);
            into[at] = from[takes_left ? left++ : right++];
        }
    }
    return runs <= 1;
}

/* qsort would call malloc, and the records give long runs that are in order already. */
static bool sort_nodes(graph *graph) {
    buffer spare = {0};
    bool is_sorted = end_of_run(graph->nodes.items, 0, graph->nodes.count) == graph->nodes.count;
    if (!is_sorted && !buffer_reserve(&spare, graph->nodes.count * sizeof(node))) {
        return false;
    }
    while (!is_sorted) {
        is_sorted = merge_runs(graph->nodes.items, spare.data, graph->nodes.count);
        buffer merged = spare;
        spare = graph->nodes.storage;
        graph->nodes.storage = merged;
    }
    buffer_release(&spare);
    return true;
}

static uintptr_t end_of(const node *node) { return node_span(node).end; }

/* A mapping with blocks in it is an allocator's, and the rest of it is free memory. What has been
 * unmapped meanwhile may have made room for our lists, which point to everything. */
static void drop_false_nodes(graph *graph) {
    node *nodes = graph->nodes.items;
    size_t kept = 0;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        bool overlaps = (i + 1 < graph->nodes.count && nodes[i + 1].start < end_of(&nodes[i])) ||
                        (kept > 0 && nodes[i].start < end_of(&nodes[kept - 1]));
        if (!(nodes[i].is_mapping && overlaps) && !node_lies_on(&nodes[i], &graph->nodes.storage) &&
            !node_lies_on(&nodes[i], &graph->landmarks.storage)) {
            nodes[kept++] = nodes[i];
        }
    }
    graph->nodes.count = kept;
}

static void index_nodes(graph *graph) {
    const node *nodes = graph->nodes.items;
    graph->landmarks.count = 0;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        if (i % NODES_PER_LANDMARK == 0) {
            graph->landmarks.items[graph->landmarks.count++] = nodes[i].start;
        }
        size_t first = nodes[i].start >> FILTER_PAGE_BITS;
        size_t last = (end_of(&nodes[i]) - 1) >> FILTER_PAGE_BITS;
        for (size_t page = first; page <= last && page < first + FILTER_PAGES; page++) {
            graph->filter.items[page % FILTER_PAGES / 8] |= 1 << page % 8;
        }
        for (size_t region = nodes[i].start >> REGION_BITS;
             region <= (end_of(&nodes[i]) - 1) >> REGION_BITS && region < REGIONS; region++) {
            graph->regions[region / 8] |= 1 << region % 8;
        }
    }
}

static bool take_over(node_list *nodes, node_list *added) {
    if (nodes->count > added->count) {
        node_list more = *nodes;
        *nodes = *added;
        *added = more;
    }
    if (!buffer_reserve(&added->storage, (nodes->count + added->count) * sizeof(node) + 1)) {
        return false;
    }
    if (nodes->count > 0) {
        memcpy(added->items + added->count, nodes->items, nodes->count * sizeof(node));
    }
    added->count += nodes->count;
    LIST_RELEASE(*nodes);
    *nodes = *added;
    *added = (node_list){0};
    return true;
}

size_t graph_room_for_nodes(const graph *graph) {
    return graph->room / BYTES_PER_NODE - graph->nodes.count;
}

bool graph_add_nodes(graph *graph, node_list *added) {
    size_t count = graph->nodes.count + added->count;
    LIST_RELEASE(graph->edges);
    memset(graph->regions, 0, sizeof graph->regions);
    graph->is_out_of_room =
        added->count > graph_room_for_nodes(graph) || !take_over(&graph->nodes, added) ||
        !sort_nodes(graph) || !LIST_MAKE(graph->landmarks, count / NODES_PER_LANDMARK + 1) ||
        !LIST_MAKE(graph->filter, FILTER_PAGES / 8) || !buffer_reserve(&graph->edges.storage, 1);
    LIST_RELEASE(*added);
    if (graph->is_out_of_room) {
        LIST_RELEASE(graph->nodes);
        return false;
    }
    drop_false_nodes(graph);
    index_nodes(graph);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        graph->nodes.items[i].first_edge = 0;
    }
    return true;
}

node_id graph_search(const graph *graph, uintptr_t address) {
    size_t low = 0;
    for (size_t count = graph->landmarks.count; count > 1; count -= count / 2) {
        low += graph->landmarks.items[low + count / 2] <= address ? count / 2 : 0;
    }
    low *= NODES_PER_LANDMARK;
    size_t count = graph->nodes.count - low;
    for (count = count < NODES_PER_LANDMARK ? count : NODES_PER_LANDMARK; count > 1;
         count -= count / 2) {
        low += graph->nodes.items[low + count / 2].start <= address ? count / 2 : 0;
    }
    const node *found = &graph->nodes.items[low];
    return address >= found->start && address < end_of(found) ? (node_id)low : NO_NODE;
}

edge graph_edge_for(const graph *graph, const node *source, node_id target, uintptr_t pointer) {
    enum { LARGEST_HEADER = 64, LARGEST_ALIGNMENT = 4096 };
    const node *block = &graph->nodes.items[target];
    uintptr_t alignment = pointer & -pointer;
    size_t explained =
        LARGEST_HEADER + (alignment < LARGEST_ALIGNMENT ? alignment : LARGEST_ALIGNMENT);
    bool is_link = source && source->is_from_loop && source->site == block->site;
    return (edge){target, pointer == block->start,
                  block->site != NO_SITE && pointer - block->start > explained && !is_link};
}

bool graph_has_only_strays(const graph *graph, node_id from, node_id to) {
    for (const edge *each = graph_edges_begin(graph, from), *end = graph_edges_end(graph, from);
         each < end; each++) {
        if (each->target == to && !graph_is_stray(graph, *each)) {
            return false;
        }
    }
    return true;
}

typedef struct linking {
    graph *graph;
    node_id source;
    uintptr_t latest; /* pointer, which an array often repeats */
} linking;

static void add_edge(linking *linking, node_id target, uintptr_t word) {
    graph *graph = linking->graph;
    const node *source = &graph->nodes.items[linking->source];
    if (target == linking->source && word != source->start) {
        return;
    }
    linking->latest = word;
    edge found = graph_edge_for(graph, source, target, word);
    if (found.is_to_start && source->site != NO_SITE && target != linking->source &&
        graph->nodes.items[target].site != NO_SITE) {
        graph->nodes.items[target].is_owned = true;
    }
    graph->is_out_of_room |= graph->edges.count >= graph->room / BYTES_PER_EDGE ||
                             graph->edges.count == UINT32_MAX || !LIST_ADD(graph->edges, found);
}

static void add_edges(uintptr_t address, const uintptr_t *words, size_t count, void *context) {
    linking *linking = context;
    uintptr_t self = linking->graph->nodes.items[linking->source].start;
    size_t links = address == self ? python_objects_find_links(words, count) : count;
    for (size_t i = 0; i < count; i++) {
        node_id target = graph_node_at(linking->graph, words[i]);
        if (target != NO_NODE && words[i] != linking->latest &&
            (i < links || i >= links + COLLECTOR_LINKS)) {
            add_edge(linking, target, words[i]);
        }
    }
}

void graph_find_edges(graph *graph, memory *memory) {
    node *nodes = graph->nodes.items;
    for (size_t i = 0, last_near = 0; i < graph->nodes.count; i++) {
        last_near = last_near < i ? i : last_near;
        while (last_near + 1 < graph->nodes.count && !nodes[last_near + 1].is_mapping &&
               nodes[last_near + 1].start < end_of(&nodes[last_near]) + WIDEST_GAP_COPIED) {
            last_near++;
        }
        nodes[i].first_edge = (uint32_t)graph->edges.count;
        if (!graph->is_out_of_room) {
            memory_each_word(memory, (span){nodes[i].start, nodes[i].start + nodes[i].size},
                             end_of(&nodes[last_near]), add_edges,
                             &(linking){graph, (node_id)i, 0});
        }
    }
}

void graph_release(graph *graph) {
    LIST_RELEASE(graph->nodes);
    LIST_RELEASE(graph->edges);
    LIST_RELEASE(graph->landmarks);
    LIST_RELEASE(graph->filter);
    memset(graph->regions, 0, sizeof graph->regions);
}
