#include "explain/holders/pieces.h"

#include "verdict/structure.h"

/* One in so many of a stack's blocks may be in a free list, or with some older block. */
enum { STRAYS = 4 };

typedef struct stack_blocks {
    cohorts births; /* by the clock */
    size_t count, unreached;
} stack_blocks;

typedef struct tally_of_pieces {
    LIST(stack_blocks) by_stack;
    LIST(bool) reached;
    LIST(node_id) pending;
} tally_of_pieces;

static void reach(tally_of_pieces *tally, node_id id) {
    if (!tally->reached.items[id]) {
        tally->reached.items[id] = true;
        tally->pending.items[tally->pending.count++] = id;
    }
}

static stack_id stack_of(const node *node) {
    return node->stack ? plain_stack_id(node->stack) : NO_STACK;
}

static bool has_many_pieces(tally_of_pieces *tally, const graph *graph, const bool *suspects,
                            const bool *is_gaining) {
    const node *nodes = graph->nodes.items;
    for (node_id id = 0; id < graph->nodes.count; id++) {
        stack_blocks *stack = &tally->by_stack.items[stack_of(&nodes[id])];
        cohorts_add(&stack->births, nodes[id].birth, &(plan){0});
        stack->count++;
        tally->reached.items[id] = !suspects[id];
    }
    for (node_id id = 0; id < graph->nodes.count; id++) {
        const cohorts *ages = &tally->by_stack.items[stack_of(&nodes[id])].births;
        if (!is_gaining[stack_of(&nodes[id])] || nodes[id].birth <= ages->first ||
            nodes[id].birth == ages->last) {
            reach(tally, id);
        }
    }
    while (tally->pending.count > 0) {
        node_id id = tally->pending.items[--tally->pending.count];
        for (const edge *each = graph_edges_begin(graph, id); each < graph_edges_end(graph, id);
             each++) {
            reach(tally, each->target);
        }
    }
    for (node_id id = 0; id < graph->nodes.count; id++) {
        stack_blocks *stack = &tally->by_stack.items[stack_of(&nodes[id])];
        stack->unreached += !tally->reached.items[id];
        if (stack->unreached > stack->count / STRAYS) {
            return true;
        }
    }
    return false;
}

bool may_keep_losing(const graph *graph, const bool *suspects, const bool *is_gaining) {
    tally_of_pieces tally = {0};
    bool may_lose =
        !LIST_MAKE(tally.by_stack, stacks_count() + 1) ||
        !LIST_MAKE(tally.reached, graph->nodes.count) ||
        !buffer_reserve(&tally.pending.storage, (graph->nodes.count + 1) * sizeof(node_id)) ||
        has_many_pieces(&tally, graph, suspects, is_gaining);
    LIST_RELEASE(tally.by_stack);
    LIST_RELEASE(tally.reached);
    LIST_RELEASE(tally.pending);
    return may_lose;
}
