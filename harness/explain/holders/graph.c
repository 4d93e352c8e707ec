#include "explain/holders/graph.h"

#include "explain/python_objects.h"
#include "hooks/heap/blocks.h"
#include "hooks/heap/census.h"
#include "hooks/heap/origins.h"
#include "hooks/mappings.h"

#include <limits.h>

enum { NODES_PER_LANDMARK = 32 };

/* A gap this wide between two blocks costs more to copy than a second system call does. */
enum { WIDEST_GAP_COPIED = 4096 };

/* The limit on bytes is checked after each piece. */
enum { PIECE = 64 << 20 };

static void add_node(graph *graph, node added) {
    if (graph->nodes.count == graph->limits.nodes) {
        graph->shortfall = SHORT_OF_NODES;
    } else if (!graph->shortfall && !LIST_ADD(graph->nodes, added)) {
        graph->shortfall = SHORT_OF_MEMORY;
    }
}

static void add_older_block(uintptr_t address, size_t size, bool has_origin, void *graph) {
    if (has_origin || !((struct graph *)graph)->is_glance) {
        add_node(graph,
                 (node){.start = address, .size = size, .site = NO_SITE, .has_origin = has_origin});
    }
}

static void add_loop_block(uintptr_t address, const block_record *record, void *graph) {
    add_node(graph, (node){.start = address,
                           .size = record->size,
                           .birth = (uint32_t)record->birth,
                           .stack = record->stack,
                           .site = record->is_own_work ? NO_SITE : record->site,
                           .is_from_loop = true,
                           .has_origin = record->has_origin});
}

static void add_mapping(const range *range, bool is_from_loop, void *graph) {
    if (!is_from_loop && ((struct graph *)graph)->is_glance) {
        return;
    }
    add_node(graph, (node){.start = range->start,
                           .size = range->end - range->start,
                           .stack = is_from_loop ? range->origin.stack : NO_STACK,
                           .site = NO_SITE,
                           .is_mapping = true,
                           .is_from_loop = is_from_loop,
                           .has_origin = range->has_origin});
}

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
    if (!buffer_reserve(&spare, graph->nodes.count * sizeof(node))) {
        return false;
    }
    for (bool is_sorted = false; !is_sorted;) {
        is_sorted = merge_runs(graph->nodes.items, spare.data, graph->nodes.count);
        buffer merged = spare;
        spare = graph->nodes.storage;
        graph->nodes.storage = merged;
    }
    buffer_release(&spare);
    return true;
}

/* An empty block still has an address. */
static uintptr_t end_of(const node *node) { return node->start + (node->size ? node->size : 1); }

static bool lies_on(const node *node, const buffer *own) {
    return node->start < (uintptr_t)own->data + own->capacity &&
           end_of(node) > (uintptr_t)own->data;
}

/* A mapping with blocks in it is an allocator's, and the rest of it is free memory. What has been
 * unmapped meanwhile may have made room for our lists, which point to everything. */
static void drop_false_nodes(graph *graph) {
    node *nodes = graph->nodes.items;
    size_t kept = 0;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        bool overlaps = (i + 1 < graph->nodes.count && nodes[i + 1].start < end_of(&nodes[i])) ||
                        (kept > 0 && nodes[i].start < end_of(&nodes[kept - 1]));
        if (!(nodes[i].is_mapping && overlaps) && !lies_on(&nodes[i], &graph->nodes.storage) &&
            !lies_on(&nodes[i], &graph->landmarks.storage)) {
            nodes[kept++] = nodes[i];
        }
    }
    graph->nodes.count = kept;
}

static void set_landmarks(graph *graph) {
    for (size_t i = 0; i < graph->nodes.count; i += NODES_PER_LANDMARK) {
        graph->landmarks.items[graph->landmarks.count++] = graph->nodes.items[i].start;
    }
    if (graph->nodes.count > 0) {
        graph->covered = (span){graph->nodes.items[0].start,
                                end_of(&graph->nodes.items[graph->nodes.count - 1])};
    }
}

void graph_add_mappings(graph *graph) { mappings_each(add_mapping, graph); }

bool graph_find_nodes(graph *graph, const memory *memory) {
    census_each(memory->page_map, add_older_block, graph);
    blocks_each(memory->page_map, add_loop_block, graph);
    size_t landmark_bytes = (graph->nodes.count / NODES_PER_LANDMARK + 1) * sizeof(uintptr_t);
    if (!graph->shortfall &&
        !(sort_nodes(graph) && buffer_reserve(&graph->landmarks.storage, landmark_bytes))) {
        graph->shortfall = SHORT_OF_MEMORY;
    }
    if (!graph->shortfall) {
        drop_false_nodes(graph);
        set_landmarks(graph);
    }
    return !graph->shortfall;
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
    return address < end_of(&graph->nodes.items[low]) ? (node_id)low : NO_NODE;
}

size_t graph_nodes_in_disguise(const graph *graph, uintptr_t word, uintptr_t next_word,
                               node_id found[MOST_READINGS]) {
    enum { WORD_BITS = 64, DIGIT_BITS = 30 }; /* of a Python integer, in 32 each */
    const uintptr_t tagged = word & ((1ULL << SHADOW_ADDRESS_BITS) - 1), past_the_end = word - 1;
    const uintptr_t counted_from_one = word + sizeof(double);
    const uintptr_t integer = (word >> 32 << DIGIT_BITS) + (uint32_t)word;
    const uintptr_t readings[] = {tagged, past_the_end, counted_from_one, integer};
    size_t count = 0;
    for (size_t i = 0; count < MOST_READINGS && i < sizeof readings / sizeof *readings; i++) {
        found[count] = readings[i] == word ? NO_NODE : graph_node_at(graph, readings[i]);
        count += found[count] != NO_NODE;
    }
    /* In a packed record, as NumPy makes them. */
    for (int shift = CHAR_BIT; count == 0 && shift < WORD_BITS; shift += CHAR_BIT) {
        *found = graph_node_at(graph, word >> shift | next_word << (WORD_BITS - shift));
        count += *found != NO_NODE;
    }
    return count;
}

bool graph_scan(graph *graph, memory *memory, span wanted, uintptr_t ahead, words_visitor *visit,
                void *context) {
    for (uintptr_t at = wanted.start; at < wanted.end && !graph->shortfall; at += PIECE) {
        memory_each_word(memory, (span){at, wanted.end - at > PIECE ? at + PIECE : wanted.end},
                         ahead, visit, context);
        if (memory->bytes_read > graph->limits.bytes) {
            graph->shortfall = SHORT_OF_BYTES;
        }
    }
    return !graph->shortfall;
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
    memory *memory;
    node_id source;
    uintptr_t latest; /* pointer, which an array often repeats */
} linking;

/* What is left of a Python object can make a later block in its place look like one. True links
 * point back, but it takes a system call to see that. */
static size_t find_links(const linking *linking, uintptr_t address, const uintptr_t *words,
                         size_t count) {
    size_t links = python_objects_find_links(words, count);
    if (links == count || !linking->graph->is_wary) {
        return links;
    }
    uintptr_t next = words[links] & ~(uintptr_t)LINK_FLAGS, back = 0;
    if (next) {
        memory_read(linking->memory, next + sizeof next, &back, sizeof back);
    }
    return (back & ~(uintptr_t)LINK_FLAGS) == address + links * sizeof *words ? links : count;
}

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
    if (graph->edges.count == graph->limits.edges) {
        graph->shortfall = SHORT_OF_EDGES;
    } else if (!LIST_ADD(graph->edges, found)) {
        graph->shortfall = SHORT_OF_MEMORY;
    }
}

static void add_edges(uintptr_t address, const uintptr_t *words, size_t count, void *context) {
    linking *linking = context;
    uintptr_t self = linking->graph->nodes.items[linking->source].start;
    size_t links = address == self ? find_links(linking, address, words, count) : count;
    for (size_t i = 0; i < count; i++) {
        bool is_idle = words[i] == linking->latest || (i >= links && i < links + COLLECTOR_LINKS);
        node_id targets[MOST_READINGS];
        size_t found = is_idle ? 0 : graph_nodes_for(linking->graph, words + i, count - i, targets);
        for (size_t k = 0; k < found; k++) {
            add_edge(linking, targets[k], words[i]);
        }
    }
}

void graph_find_edges(graph *graph, memory *memory) {
    node *nodes = graph->nodes.items;
    if (!buffer_reserve(&graph->edges.storage, 1)) {
        graph->shortfall = SHORT_OF_MEMORY;
    }
    for (size_t i = 0, last_near = 0; i < graph->nodes.count; i++) {
        last_near = last_near < i ? i : last_near;
        while (last_near + 1 < graph->nodes.count && !nodes[last_near + 1].is_mapping &&
               nodes[last_near + 1].start < end_of(&nodes[last_near]) + WIDEST_GAP_COPIED) {
            last_near++;
        }
        nodes[i].first_edge = (uint32_t)graph->edges.count;
        /* A packed pointer may end in a last word that is not whole. */
        size_t size = nodes[i].size + (graph->is_wary ? sizeof(uintptr_t) - 1 : 0);
        graph_scan(graph, memory, (span){nodes[i].start, nodes[i].start + size},
                   end_of(&nodes[last_near]), add_edges, &(linking){graph, memory, (node_id)i, 0});
    }
}

void graph_release(graph *graph) {
    LIST_RELEASE(graph->nodes);
    LIST_RELEASE(graph->edges);
    LIST_RELEASE(graph->landmarks);
}
