#include "explain/holders/pieces.h"

#include "explain/holders/snapshot.h"
#include "hooks/heap/origins.h"
#include "verdict/structure.h"

/* One in so many of a stack's blocks may be in a free list, or with some older block. */
enum { STRAYS = 4 };

typedef struct stack_blocks {
    cohorts births; /* by the clock */
    size_t count, unreached;
} stack_blocks;

typedef struct glance {
    snapshot snapshot;
    const bool *is_gaining;
    LIST(stack_blocks) by_stack;
    LIST(bool) reached;
    LIST(node_id) pending;
} glance;

static void reach(glance *glance, node_id id) {
    if (!glance->reached.items[id]) {
        glance->reached.items[id] = true;
        glance->pending.items[glance->pending.count++] = id;
    }
}

static stack_id stack_of(const node *node) {
    return node->stack ? plain_stack_id(node->stack) : NO_STACK;
}

/* Own work leaves lists of addresses about. */
static bool is_taken_for_held(const glance *glance, const node *node) {
    if (node->site == NO_SITE) {
        return !node->is_from_loop || node->is_mapping;
    }
    const cohorts *ages = &glance->by_stack.items[stack_of(node)].births;
    return !glance->is_gaining[stack_of(node)] || node->birth <= ages->first ||
           node->birth == ages->last;
}

static bool has_many_pieces(glance *glance) {
    const graph *graph = &glance->snapshot.graph;
    const node *nodes = graph->nodes.items;
    for (node_id id = 0; id < graph->nodes.count; id++) {
        stack_blocks *stack = &glance->by_stack.items[stack_of(&nodes[id])];
        cohorts_add(&stack->births, nodes[id].birth, &(plan){0});
        stack->count++;
    }
    for (node_id id = 0; id < graph->nodes.count; id++) {
        if (is_taken_for_held(glance, &nodes[id])) {
            reach(glance, id);
        }
    }
    for (size_t i = 0; i < glance->snapshot.roots.found.count; i++) {
        reach(glance, glance->snapshot.roots.found.items[i].pointer.target);
    }
    while (glance->pending.count > 0) {
        node_id id = glance->pending.items[--glance->pending.count];
        for (const edge *each = graph_edges_begin(graph, id); each < graph_edges_end(graph, id);
             each++) {
            reach(glance, each->target);
        }
    }
    for (node_id id = 0; id < graph->nodes.count; id++) {
        stack_blocks *stack = &glance->by_stack.items[stack_of(&nodes[id])];
        stack->unreached += !glance->reached.items[id] && nodes[id].site != NO_SITE;
        if (stack->unreached > stack->count / STRAYS) {
            return true;
        }
    }
    return false;
}

bool may_keep_losing(const bool *is_gaining) {
    glance glance = {.is_gaining = is_gaining};
    const graph *graph = &glance.snapshot.graph;
    bool may_lose =
        !snapshot_take(&glance.snapshot, LOOK_GLANCE) || graph->shortfall ||
        !LIST_MAKE(glance.by_stack, stacks_count() + 1) ||
        !LIST_MAKE(glance.reached, graph->nodes.count) ||
        !buffer_reserve(&glance.pending.storage, (graph->nodes.count + 1) * sizeof(node_id)) ||
        has_many_pieces(&glance);
    snapshot_release(&glance.snapshot);
    LIST_RELEASE(glance.by_stack);
    LIST_RELEASE(glance.reached);
    LIST_RELEASE(glance.pending);
    return may_lose;
}
