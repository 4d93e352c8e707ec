#include "explain/holders/voters.h"

#include "meters/meter.h"

bool voters_open(voters *voters, graph *graph) {
    voters->graph = graph;
    if (!buffer_reserve(&voters->nodes.storage, graph->nodes.count * sizeof(node_id)) ||
        !LIST_MAKE(voters->by_node, graph->nodes.count) ||
        !LIST_MAKE(voters->by_stack, UINT16_MAX + 1UL) ||
        !LIST_MAKE(voters->first_of_stack, UINT16_MAX + 1UL) ||
        !LIST_MAKE(voters->next_of_node, graph->nodes.count)) {
        return false;
    }
    for (node_id id = (node_id)graph->nodes.count; id > 0; id--) {
        stack_id stack = graph->nodes.items[id - 1].stack;
        if (stack) {
            voters->next_of_node.items[id - 1] = voters->first_of_stack.items[stack];
            voters->first_of_stack.items[stack] = id;
        }
    }
    return true;
}

void voters_release(voters *voters) {
    LIST_RELEASE(voters->nodes);
    LIST_RELEASE(voters->by_node);
    LIST_RELEASE(voters->by_stack);
    LIST_RELEASE(voters->first_of_stack);
    LIST_RELEASE(voters->next_of_node);
}

static void add(voters *voters, node_id id) {
    if (!voters->by_node.items[id]) {
        voters->by_node.items[id] = true;
        voters->nodes.items[voters->nodes.count++] = id;
        births_add(&voters->births, &voters->graph->nodes.items[id]);
    }
}

/* A driver's handle is the address of its own record, and stands for the resource. */
static void add_handle(void *context, uintptr_t handle, stack_id stack) {
    voters *voters = context;
    node_id id = voters->by_stack.items[stack] ? graph_node_at(voters->graph, handle) : NO_NODE;
    node *record = id == NO_NODE ? NULL : &voters->graph->nodes.items[id];
    if (record && (record->is_from_loop || voters->takes_older)) {
        record->stack = record->stack ? record->stack : stack;
        add(voters, id);
    }
}

void voters_call(voters *voters, const stack *asked, const meter *meter) {
    while (voters->nodes.count > 0) {
        voters->by_node.items[voters->nodes.items[--voters->nodes.count]] = false;
    }
    voters->births = NO_BIRTHS;
    /* A twin is asked about by itself, and its blocks belong to its plain stack too. */
    for (size_t id = 1, count = stacks_count(); id <= count; id++) {
        voters->by_stack.items[id] = stack_at(id) == asked || plain_stack((stack_id)id) == asked;
        for (node_id each = voters->by_stack.items[id] ? voters->first_of_stack.items[id] : 0; each;
             each = voters->next_of_node.items[each - 1]) {
            add(voters, each - 1);
        }
    }
    if (meter->handles) {
        voters->takes_older = meter->has_older_handles;
        meter->handles(add_handle, voters);
    }
}
