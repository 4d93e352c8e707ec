#include "explain/holders/fates.h"

#include "explain/holders/snapshot.h"
#include "explain/holders/voters.h"
#include "hooks/heap/origins.h"

#include <stdlib.h>
#include <string.h>

/* Beside the fates. A container's own blocks point to items of all ages. */
enum { UNREACHED = FATES, CONTAINER };

/* An item may have objects from a few iterations, as stacked frames or transitions do. */
enum { MOST_ITERATIONS_IN_AN_ITEM = 4 };

typedef struct marking {
    snapshot snapshot;
    LIST(uint8_t) fates; /* by node */
    LIST(node_id) pending;
} marking;

static bool is_programs_from_loop(const node *node) { return node->site != NO_SITE; }

static void mark(marking *marking, node_id id, unsigned fate) {
    if (marking->fates.items[id] == UNREACHED) {
        marking->fates.items[id] = (uint8_t)fate;
        marking->pending.items[marking->pending.count++] = id;
    }
}

static void spread(marking *marking) {
    const graph *graph = &marking->snapshot.graph;
    while (marking->pending.count > 0) {
        node_id id = marking->pending.items[--marking->pending.count];
        for (const edge *each = graph_edges_begin(graph, id); each < graph_edges_end(graph, id);
             each++) {
            unsigned fate = marking->fates.items[id];
            mark(marking, each->target,
                 fate == CONTAINER || fate == FATE_OWNED ? FATE_BOUNDED : fate);
        }
    }
}

/* An object's own storage is a table, or a chain of blocks of one size. One stale pointer into
 * that would otherwise hold all of its items. */
static void mark_storage(marking *marking, node_id container) {
    const graph *graph = &marking->snapshot.graph;
    size_t first = marking->pending.count;
    marking->pending.items[marking->pending.count++] = container;
    for (size_t i = first; i < marking->pending.count; i++) {
        node_id id = marking->pending.items[i];
        for (const edge *each = graph_edges_begin(graph, id); each < graph_edges_end(graph, id);
             each++) {
            bool is_link = graph->nodes.items[each->target].size == graph->nodes.items[id].size;
            if (each->is_to_start && (id == container || is_link)) {
                mark(marking, each->target, marking->fates.items[container]);
            }
        }
    }
    marking->pending.count = first;
}

/* What is claimed has its fate from the start, so that no other spreads through it. */
static void mark_claims(marking *marking, const claim *claims, size_t count) {
    static const uint8_t marks[] = {[CLAIM_HELD] = FATE_HELD,
                                    [CLAIM_CONTAINER] = CONTAINER,
                                    [CLAIM_ITEM] = FATE_OWNED,
                                    [CLAIM_SPENT] = FATE_SPENT,
                                    [CLAIM_LOST] = FATE_LOST};
    for (size_t i = 0; i < count; i++) {
        node_id id = graph_node_at(&marking->snapshot.graph, claims[i].address);
        if (id != NO_NODE) {
            marking->fates.items[id] = marks[claims[i].kind];
        }
    }
    for (size_t i = 0; i < count; i++) {
        node_id id = graph_node_at(&marking->snapshot.graph, claims[i].address);
        if (id != NO_NODE && (claims[i].kind == CLAIM_CONTAINER || claims[i].kind == CLAIM_ITEM)) {
            mark_storage(marking, id);
        }
    }
}

static void queue_all_of(marking *marking, unsigned fate) {
    for (node_id id = 0; id < marking->fates.count; id++) {
        if (marking->fates.items[id] == fate) {
            marking->pending.items[marking->pending.count++] = id;
        }
    }
}

static void spread_all_of(marking *marking, unsigned fate) {
    queue_all_of(marking, fate);
    spread(marking);
}

/* What a lost object was made with is lost too, and all that the loop has hung on a spent graph is
 * spent. This goes first, since a single stale root would otherwise hold them all. Dangling
 * pointers may lead from a lost object to the next iteration's, which is not known to be lost. */
static void spread_in_loop(marking *marking, unsigned fate) {
    const graph *graph = &marking->snapshot.graph;
    queue_all_of(marking, fate);
    while (marking->pending.count > 0) {
        node_id id = marking->pending.items[--marking->pending.count];
        for (const edge *each = graph_edges_begin(graph, id); each < graph_edges_end(graph, id);
             each++) {
            const node *target = &graph->nodes.items[each->target];
            if (is_programs_from_loop(target) &&
                (fate == FATE_SPENT || target->birth == graph->nodes.items[id].birth)) {
                mark(marking, each->target, fate);
            }
        }
    }
}

static bool is_in_an_item(const marking *marking, node_id id) {
    return marking->fates.items[id] == FATE_BOUNDED || marking->fates.items[id] == FATE_OWNED;
}

/* Leaves in `pending` the unseen blocks in items that `start` leads to. */
static births follow_within_items(marking *marking, node_id start, bool *seen) {
    const graph *graph = &marking->snapshot.graph;
    births ages = NO_BIRTHS;
    marking->pending.items[marking->pending.count++] = start;
    seen[start] = true;
    for (size_t i = 0; i < marking->pending.count; i++) {
        node_id id = marking->pending.items[i];
        if (is_programs_from_loop(&graph->nodes.items[id])) {
            births_add(&ages, &graph->nodes.items[id]);
        }
        for (const edge *each = graph_edges_begin(graph, id); each < graph_edges_end(graph, id);
             each++) {
            if (!seen[each->target] && is_in_an_item(marking, each->target)) {
                seen[each->target] = true;
                marking->pending.items[marking->pending.count++] = each->target;
            }
        }
    }
    return ages;
}

static int newer_first(const void *a, const void *b, void *nodes) {
    uint32_t x = ((const node *)nodes)[*(const node_id *)a].birth;
    uint32_t y = ((const node *)nodes)[*(const node_id *)b].birth;
    return (x < y) - (x > y);
}

/* A bound limits the number of items, and not what one of them keeps: a chain back to those before
 * it, or a container of its own that goes on growing. Either has blocks from many iterations. */
static bool hold_growing_items(marking *marking) {
    const graph *graph = &marking->snapshot.graph;
    LIST(bool) seen = {0};
    LIST(node_id) items = {0};
    bool has_memory = LIST_MAKE(seen, graph->nodes.count);
    for (node_id id = 0; has_memory && id < graph->nodes.count; id++) {
        for (const edge *each = graph_edges_begin(graph, id);
             marking->fates.items[id] == CONTAINER && each < graph_edges_end(graph, id); each++) {
            has_memory &= !is_in_an_item(marking, each->target) || LIST_ADD(items, each->target);
        }
    }
    /* The newest first, since a chain leads from there to all the others. */
    if (items.count > 0) {
        qsort_r(items.items, items.count, sizeof(node_id), newer_first, graph->nodes.items);
    }
    for (size_t i = 0; has_memory && i < items.count; i++) {
        births ages = seen.items[items.items[i]]
                          ? NO_BIRTHS
                          : follow_within_items(marking, items.items[i], seen.items);
        bool grows = ages.count > MOST_ITERATIONS_IN_AN_ITEM &&
                     ages.last - ages.first > MOST_ITERATIONS_IN_AN_ITEM;
        while (marking->pending.count > 0) {
            node_id id = marking->pending.items[--marking->pending.count];
            marking->fates.items[id] = grows ? FATE_HELD : marking->fates.items[id];
        }
    }
    LIST_RELEASE(seen);
    LIST_RELEASE(items);
    return has_memory;
}

static bool mark_all(marking *marking, const claim *claims, size_t claim_count) {
    const graph *graph = &marking->snapshot.graph;
    const roots *roots = &marking->snapshot.roots;
    if (!LIST_MAKE(marking->fates, graph->nodes.count) ||
        !buffer_reserve(&marking->pending.storage, (graph->nodes.count + 1) * sizeof(node_id))) {
        return false;
    }
    memset(marking->fates.items, UNREACHED, graph->nodes.count);
    mark_claims(marking, claims, claim_count);
    spread_in_loop(marking, FATE_LOST);
    spread_in_loop(marking, FATE_SPENT);
    spread_all_of(marking, FATE_HELD);
    for (size_t i = 0; i < roots->found.count; i++) {
        mark(marking, roots->found.items[i].pointer.target, FATE_HELD);
    }
    /* The program may work out the address of a mapping. */
    for (node_id id = 0; id < graph->nodes.count; id++) {
        if (graph->nodes.items[id].is_mapping) {
            mark(marking, id, FATE_HELD);
        }
    }
    spread(marking);
    spread_all_of(marking, FATE_SPENT);
    spread_all_of(marking, CONTAINER);
    spread_all_of(marking, FATE_OWNED);
    if (!hold_growing_items(marking)) {
        return false;
    }
    /* An older block that seems lost is not this loop's doing, and may not be lost at all. */
    for (node_id id = 0; id < graph->nodes.count; id++) {
        if (!is_programs_from_loop(&graph->nodes.items[id])) {
            mark(marking, id, FATE_HELD);
        }
    }
    spread(marking);
    return true;
}

static void release(marking *marking) {
    snapshot_release(&marking->snapshot);
    LIST_RELEASE(marking->fates);
    LIST_RELEASE(marking->pending);
}

static bool take(marking *marking, bool is_wary, const claim *claims, size_t claim_count) {
    for (look look = LOOK_FIRST;; look++) {
        *marking = (struct marking){.snapshot.graph.is_wary = is_wary};
        bool is_taken = snapshot_take(&marking->snapshot, look);
        if (!marking->snapshot.is_tentative || look == LOOK_LAST) {
            return is_taken && !marking->snapshot.graph.shortfall &&
                   mark_all(marking, claims, claim_count);
        }
        release(marking);
    }
}

static bool has_losses(const marking *marking) {
    return marking->snapshot.gap.length == 0 &&
           memchr(marking->fates.items, UNREACHED, marking->fates.count);
}

void fates_find(const claim *claims, size_t claim_count, fate_visitor *visit, void *context) {
    marking marking;
    bool is_marked = take(&marking, false, claims, claim_count);
    /* Only a loss is worth a wary search. */
    if (is_marked && has_losses(&marking)) {
        release(&marking);
        is_marked = take(&marking, true, claims, claim_count);
    }
    fate of_unreached = is_marked && has_losses(&marking) ? FATE_LOST : FATE_HELD;
    for (node_id id = 0; is_marked && id < marking.fates.count; id++) {
        const node *node = &marking.snapshot.graph.nodes.items[id];
        unsigned mark = marking.fates.items[id];
        if (is_programs_from_loop(node)) {
            visit(node,
                  mark == UNREACHED   ? of_unreached
                  : mark == CONTAINER ? FATE_OWNED
                                      : mark,
                  context);
        }
    }
    release(&marking);
}
