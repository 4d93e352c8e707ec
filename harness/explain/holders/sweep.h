/* Goes through the process's live blocks and mappings and keeps nothing of them, so that a heap of
 * any size can be read. Only listing the mappings takes a lock. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_SWEEP_H
#define LEAKLOOP_EXPLAIN_HOLDERS_SWEEP_H

#include "explain/holders/graph.h"

typedef void node_visitor(const node *block, void *context);

/* Lists without reading. The second needs `mapping_totals.guard` held. */
void sweep_list_blocks(const memory *memory, bool with_older, node_visitor *visit, void *context);
void sweep_list_mappings(bool with_older, node_visitor *visit, void *context);

/* Starts with only the first five set. */
typedef struct sweep {
    const graph *graph;
    memory *memory;
    bool is_wary; /* slower, and takes for a pointer whatever may be one in disguise */
    /* For each pointer into the graph. It may set `is_done`. */
    void (*visit)(struct sweep *sweep, const node *source, node_id target, uintptr_t pointer);
    void *context;
    bool is_done, lacks_memory;
    node_list mappings, large;
} sweep;

/* Call first, with `mapping_totals.guard` held. */
void sweep_note_mappings(sweep *sweep);

/* Most pointers are in small blocks and most bytes in large ones, which may not need reading. So
 * call these in turn. The second takes in the mappings. */
void sweep_small(sweep *sweep);
void sweep_large(sweep *sweep);

/* Reads one block, or any other span that is given as one. */
void sweep_read(sweep *sweep, const node *source);

void sweep_release(sweep *sweep);

#endif
