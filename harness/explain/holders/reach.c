#include "explain/holders/reach.h"

#include "hooks/heap/origins.h"

bool reach_open(reach *reach, const graph *graph) {
    reach->graph = graph;
    size_t room = (graph->nodes.count + 1) * sizeof(node_id);
    return LIST_MAKE(reach->visits, graph->nodes.count) &&
           buffer_reserve(&reach->order.storage, room) &&
           buffer_reserve(&reach->from_loop.nodes.storage, room) &&
           buffer_reserve(&reach->older.nodes.storage, room);
}

void reach_release(reach *reach) {
    LIST_RELEASE(reach->visits);
    LIST_RELEASE(reach->order);
    LIST_RELEASE(reach->from_loop.nodes);
    LIST_RELEASE(reach->older.nodes);
}

static void forget_paths_from(reach *reach, size_t place) {
    while (reach->order.count > place) {
        reach->visits.items[reach->order.items[--reach->order.count]].depth = 0;
    }
}

void reach_clear(reach *reach) { forget_paths_from(reach, 0); }

void reach_forget_losses(reach *reach) {
    size_t held = reach->order.count;
    while (held > 0 && reach->visits.items[reach->order.items[held - 1]].kind != HOLDER_HELD) {
        held--;
    }
    forget_paths_from(reach, held);
}

static bool is_reached(const reach *reach, node_id node) { return reach->visits.items[node].depth; }

void reach_begin_round(reach *reach, bool follows_interior) {
    reach->round++;
    reach->follows_interior = follows_interior;
}

/* An earlier round may have passed over a node's interior pointers, so each goes through it anew.
 */
static void enter(reach *reach, node_id node, visit arrival) {
    visit *visit = &reach->visits.items[node];
    if (!visit->depth) {
        *visit = arrival;
        reach->order.items[reach->order.count++] = node;
    } else if (visit->round == reach->round || arrival.kind != HOLDER_HELD) {
        return;
    }
    visit->round = reach->round;
    const struct node *entered = &reach->graph->nodes.items[node];
    node_queue *queue =
        entered->stack || entered->site != NO_SITE ? &reach->from_loop : &reach->older;
    queue->nodes.items[queue->nodes.count++] = node;
}

void reach_add_root(reach *reach, node_id node, uint32_t root) {
    enter(reach, node, (visit){NO_NODE, 1, root, .kind = HOLDER_HELD});
}

static bool take_from(node_queue *queue, node_id *taken) {
    if (queue->taken == queue->nodes.count) {
        queue->taken = queue->nodes.count = 0;
        return false;
    }
    *taken = queue->nodes.items[queue->taken++];
    return true;
}

/* leakloop's own blocks, such as libdw's, look lost because its memory is no root. A stale pointer
 * in one must not make it the head of what the program has lost. */
static bool may_be_lost_with(const graph *graph, node_id from, node_id to) {
    return !graph->nodes.items[from].is_own_work || graph->nodes.items[to].is_own_work;
}

void reach_spread(reach *reach) {
    for (node_id parent;
         take_from(&reach->from_loop, &parent) || take_from(&reach->older, &parent);) {
        visit child = reach->visits.items[parent];
        child.parent = parent;
        child.depth++;
        for (const edge *each = graph_edges_begin(reach->graph, parent),
                        *end = graph_edges_end(reach->graph, parent);
             each < end; each++) {
            if (reach_follows(reach, *each) &&
                (child.kind == HOLDER_HELD ||
                 may_be_lost_with(reach->graph, parent, each->target)) &&
                (!reach->keeps_to_lost || reach->graph->nodes.items[each->target].is_lost)) {
                enter(reach, each->target, child);
            }
        }
    }
}

static void spread_from_head(reach *reach, node_id head) {
    enter(reach, head, (visit){NO_NODE, 1, NO_NODE, .kind = HOLDER_LOST});
    reach_spread(reach);
}

static bool points_to(const graph *graph, node_id from, node_id to, bool to_start) {
    for (const edge *each = graph_edges_begin(graph, from), *end = graph_edges_end(graph, from);
         each < end; each++) {
        if (each->target == to && (each->is_to_start || !to_start)) {
            return may_be_lost_with(graph, from, to);
        }
    }
    return false;
}

/* The last node of the shortest way from the head back to itself, or NO_NODE. A block that points
 * to itself is no ring: an empty list or a short string does so too. */
static node_id ring_closer(const reach *reach, size_t head_place) {
    for (size_t i = head_place + 1; i < reach->order.count; i++) {
        if (points_to(reach->graph, reach->order.items[i], reach->order.items[head_place], false)) {
            return reach->order.items[i];
        }
    }
    return NO_NODE;
}

/* A tree's or a list's nodes point back into the container that owns them. If nothing points to the
 * container's start, it was simply dropped. */
static bool is_container(const reach *reach, node_id head, node_id closer) {
    node_id second = closer;
    while (reach->visits.items[second].depth > 2) {
        second = reach->visits.items[second].parent;
    }
    return points_to(reach->graph, head, second, true);
}

static void class_from_head(reach *reach, node_id head, bool is_owned) {
    size_t head_place = reach->order.count;
    spread_from_head(reach, head);
    node_id closer = ring_closer(reach, head_place);
    if (closer == NO_NODE || (!is_owned && is_container(reach, head, closer))) {
        return;
    }
    for (size_t i = head_place; i < reach->order.count; i++) {
        reach->visits.items[reach->order.items[i]].kind = HOLDER_CYCLE;
        reach->visits.items[reach->order.items[i]].source = closer;
    }
}

static void mark_owned(const reach *reach, bool *is_owned) {
    for (node_id node = 0; node < reach->visits.count; node++) {
        for (const edge *each = graph_edges_begin(reach->graph, node),
                        *end = graph_edges_end(reach->graph, node);
             each < end && !is_reached(reach, node); each++) {
            is_owned[each->target] |= each->is_to_start && each->target != node &&
                                      may_be_lost_with(reach->graph, node, each->target);
        }
    }
}

/* Spreading from each node in turn gives candidates for heads, none of which can be reached from an
 * earlier one. Going through them backwards, those that are still unreached have nothing above them
 * but their own cycle. Nodes without an owner go first, so that they become the heads. */
bool reach_class_the_rest(reach *reach, bool takes_all) {
    LIST(bool) is_owned = {0};
    LIST(node_id) candidates = {0};
    size_t held = reach->order.count;
    reach_begin_round(reach, true);
    reach->keeps_to_lost = !takes_all;
    bool has_memory = LIST_MAKE(is_owned, reach->visits.count);
    if (has_memory) {
        mark_owned(reach, is_owned.items);
    }
    for (int takes_owned = 0; takes_owned <= 1; takes_owned++) {
        for (node_id node = 0; has_memory && node < reach->visits.count; node++) {
            if (!is_reached(reach, node) && is_owned.items[node] == takes_owned &&
                (takes_all || reach->graph->nodes.items[node].is_lost)) {
                has_memory = LIST_ADD(candidates, node);
                spread_from_head(reach, node);
            }
        }
    }
    forget_paths_from(reach, held);
    for (size_t i = candidates.count; has_memory && i > 0; i--) {
        node_id head = candidates.items[i - 1];
        if (!is_reached(reach, head)) {
            class_from_head(reach, head, is_owned.items[head]);
        }
    }
    LIST_RELEASE(is_owned);
    LIST_RELEASE(candidates);
    return has_memory;
}
