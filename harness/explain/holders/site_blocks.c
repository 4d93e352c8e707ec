#include "explain/holders/site_blocks.h"

#include "meters/meter.h"

bool site_blocks_open(site_blocks *site_blocks, graph *graph) {
    site_blocks->graph = graph;
    if (!buffer_reserve(&site_blocks->nodes.storage, graph->nodes.count * sizeof(node_id)) ||
        !LIST_MAKE(site_blocks->by_node, graph->nodes.count) ||
        !LIST_MAKE(site_blocks->by_stack, UINT16_MAX + 1UL) ||
        !LIST_MAKE(site_blocks->first_of_stack, UINT16_MAX + 1UL) ||
        !LIST_MAKE(site_blocks->next_of_node, graph->nodes.count)) {
        return false;
    }
    for (node_id id = (node_id)graph->nodes.count; id > 0; id--) {
        stack_id stack = graph->nodes.items[id - 1].stack;
        if (stack) {
            site_blocks->next_of_node.items[id - 1] = site_blocks->first_of_stack.items[stack];
            site_blocks->first_of_stack.items[stack] = id;
        }
    }
    return true;
}

void site_blocks_release(site_blocks *site_blocks) {
    LIST_RELEASE(site_blocks->nodes);
    LIST_RELEASE(site_blocks->by_node);
    LIST_RELEASE(site_blocks->by_stack);
    LIST_RELEASE(site_blocks->first_of_stack);
    LIST_RELEASE(site_blocks->next_of_node);
}

static void add(site_blocks *site_blocks, node_id id) {
    if (!site_blocks->by_node.items[id]) {
        site_blocks->by_node.items[id] = true;
        site_blocks->nodes.items[site_blocks->nodes.count++] = id;
        births_add(&site_blocks->births, &site_blocks->graph->nodes.items[id]);
    }
}

/* A driver's handle is the address of its own record, and stands for the resource. */
static void add_handle(void *context, uintptr_t handle, stack_id stack) {
    site_blocks *site_blocks = context;
    node_id id =
        site_blocks->by_stack.items[stack] ? graph_node_at(site_blocks->graph, handle) : NO_NODE;
    node *record = id == NO_NODE ? NULL : &site_blocks->graph->nodes.items[id];
    if (record && (record->is_from_loop || site_blocks->takes_older)) {
        record->stack = record->stack ? record->stack : stack;
        add(site_blocks, id);
    }
}

void site_blocks_select(site_blocks *site_blocks, const stack *asked, const meter *meter) {
    while (site_blocks->nodes.count > 0) {
        site_blocks->by_node.items[site_blocks->nodes.items[--site_blocks->nodes.count]] = false;
    }
    site_blocks->births = NO_BIRTHS;
    /* A twin is asked about by itself, and its blocks belong to its plain stack too. */
    for (size_t id = 1, count = stacks_count(); id <= count; id++) {
        site_blocks->by_stack.items[id] =
            stack_at(id) == asked || plain_stack((stack_id)id) == asked;
        for (node_id each = site_blocks->by_stack.items[id] ? site_blocks->first_of_stack.items[id]
                                                            : 0;
             each; each = site_blocks->next_of_node.items[each - 1]) {
            add(site_blocks, each - 1);
        }
    }
    if (meter->handles) {
        site_blocks->takes_older = meter->has_older_handles;
        meter->handles(add_handle, site_blocks);
    }
}
