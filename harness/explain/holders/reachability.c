#include "explain/holders/reachability.h"

#include "explain/holders/library_caches.h"
#include "explain/holders/losses.h"
#include "hooks/heap/origins.h"

#include <stdlib.h>
#include <string.h>

/* Beside those of `reachability`. A container's own blocks point to items of all ages. */
enum { UNREACHED = REACHABILITIES, CONTAINER, CACHED, EXCUSED };

/* An item may have objects from a few iterations, as stacked frames or transitions do. */
enum { MOST_ITERATIONS_IN_AN_ITEM = 4 };

typedef struct marking {
    snapshot *snapshot;
    reachability_question question;
    LIST(uint8_t) marks; /* by node */
    LIST(node_id) pending;
    LIST(bool) suspects;
    const char *doubt; /* about those */
} marking;

static bool is_programs_from_loop(const node *node) { return node->site != NO_SITE; }

static void mark(marking *marking, node_id id, unsigned reachability) {
    if (marking->marks.items[id] == UNREACHED) {
        marking->marks.items[id] = (uint8_t)reachability;
        marking->pending.items[marking->pending.count++] = id;
    }
}

static void spread(marking *marking) {
    const graph *graph = &marking->snapshot->graph;
    while (marking->pending.count > 0) {
        node_id id = marking->pending.items[--marking->pending.count];
        for (const edge *each = graph_edges_begin(graph, id); each < graph_edges_end(graph, id);
             each++) {
            unsigned reachability = marking->marks.items[id];
            mark(marking, each->target,
                 reachability == CONTAINER || reachability == BLOCK_OWNED || reachability == EXCUSED
                     ? BLOCK_BOUNDED
                     : reachability);
        }
    }
}

/* An object's own storage is a table, or a chain of blocks of one size. One stale pointer into
 * that would otherwise hold all of its items. */
static void mark_storage(marking *marking, node_id container) {
    const graph *graph = &marking->snapshot->graph;
    size_t first = marking->pending.count;
    marking->pending.items[marking->pending.count++] = container;
    for (size_t i = first; i < marking->pending.count; i++) {
        node_id id = marking->pending.items[i];
        for (const edge *each = graph_edges_begin(graph, id); each < graph_edges_end(graph, id);
             each++) {
            bool is_link = graph->nodes.items[each->target].size == graph->nodes.items[id].size;
            if (each->is_to_start && (id == container || is_link)) {
                mark(marking, each->target, marking->marks.items[container]);
            }
        }
    }
    marking->pending.count = first;
}

/* An object with a fact has its mark from the start, so that no other spreads through it. */
static void mark_facts(marking *marking) {
    const object_fact *facts = marking->question.facts;
    size_t count = marking->question.fact_count;
    static const uint8_t of_fact[] = {[FACT_HELD] = BLOCK_HELD,
                                      [FACT_CONTAINER] = CONTAINER,
                                      [FACT_ITEM] = BLOCK_OWNED,
                                      [FACT_PART] = BLOCK_OWNED,
                                      [FACT_EXCUSED] = EXCUSED,
                                      [FACT_WAITING_GRAPH] = BLOCK_IN_GRAPH,
                                      [FACT_SPENT_GRAPH] = BLOCK_IN_GRAPH,
                                      [FACT_LOST] = BLOCK_LOST};
    for (size_t i = 0; i < count; i++) {
        node_id id = graph_node_at(&marking->snapshot->graph, facts[i].address);
        if (id != NO_NODE) {
            marking->marks.items[id] = of_fact[facts[i].kind];
        }
    }
    for (size_t i = 0; i < count; i++) {
        node_id id = graph_node_at(&marking->snapshot->graph, facts[i].address);
        if (id != NO_NODE && facts[i].kind >= FACT_CONTAINER && facts[i].kind <= FACT_EXCUSED) {
            mark_storage(marking, id);
        }
    }
}

static void queue_all_of(marking *marking, unsigned reachability) {
    for (node_id id = 0; id < marking->marks.count; id++) {
        if (marking->marks.items[id] == reachability) {
            marking->pending.items[marking->pending.count++] = id;
        }
    }
}

static void spread_all_of(marking *marking, unsigned reachability) {
    queue_all_of(marking, reachability);
    spread(marking);
}

/* What a lost object or a cache's entry was made with shares its mark, and all that the loop has
 * hung on a growing graph is in it. This goes first, since a single stale root would otherwise hold
 * them all. Dangling pointers may lead from a lost object to the next iteration's, which is not
 * known to be lost. */
static void spread_in_loop(marking *marking, unsigned reachability) {
    const graph *graph = &marking->snapshot->graph;
    queue_all_of(marking, reachability);
    while (marking->pending.count > 0) {
        node_id id = marking->pending.items[--marking->pending.count];
        for (const edge *each = graph_edges_begin(graph, id); each < graph_edges_end(graph, id);
             each++) {
            const node *target = &graph->nodes.items[each->target];
            if (is_programs_from_loop(target) ? reachability == BLOCK_IN_GRAPH ||
                                                    target->birth == graph->nodes.items[id].birth
                                              : reachability == CACHED && target->is_mapping) {
                mark(marking, each->target, reachability);
            }
        }
    }
}

static bool is_in_an_item(const marking *marking, node_id id) {
    return marking->marks.items[id] == BLOCK_BOUNDED || marking->marks.items[id] == BLOCK_OWNED;
}

/* The iterations that the blocks of one item are from. */
typedef struct ages {
    uint32_t births[MOST_ITERATIONS_IN_AN_ITEM], blocks[MOST_ITERATIONS_IN_AN_ITEM];
    bool has_more;
} ages;

static void add_birth(ages *ages, uint32_t birth) {
    size_t i = 0;
    while (i < MOST_ITERATIONS_IN_AN_ITEM && ages->blocks[i] && ages->births[i] != birth) {
        i++;
    }
    ages->has_more |= i == MOST_ITERATIONS_IN_AN_ITEM;
    if (!ages->has_more) {
        ages->births[i] = birth;
        ages->blocks[i]++;
    }
}

/* A block that is older than most of its item has come from a free list. */
static bool shows_growth(const ages *ages) {
    size_t most = 0, last = 0, count = 0;
    for (size_t i = 0; i < MOST_ITERATIONS_IN_AN_ITEM; i++) {
        most = ages->blocks[i] > ages->blocks[most] ? i : most;
        last = ages->births[i] > ages->births[last] ? i : last;
        count += ages->blocks[i];
    }
    return ages->has_more || (count > MOST_ITERATIONS_IN_AN_ITEM &&
                              ages->births[last] - ages->births[most] > MOST_ITERATIONS_IN_AN_ITEM);
}

/* Leaves in `pending` the unseen blocks in items that `start` leads to. */
static ages follow_within_items(marking *marking, node_id start, bool *seen) {
    const graph *graph = &marking->snapshot->graph;
    ages ages = {0};
    marking->pending.items[marking->pending.count++] = start;
    seen[start] = true;
    for (size_t i = 0; i < marking->pending.count; i++) {
        node_id id = marking->pending.items[i];
        if (is_programs_from_loop(&graph->nodes.items[id])) {
            add_birth(&ages, graph->nodes.items[id].birth);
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
    const graph *graph = &marking->snapshot->graph;
    LIST(bool) seen = {0};
    LIST(node_id) items = {0};
    bool has_memory = LIST_MAKE(seen, graph->nodes.count);
    for (node_id id = 0; has_memory && id < graph->nodes.count; id++) {
        for (const edge *each = graph_edges_begin(graph, id);
             marking->marks.items[id] == CONTAINER && each < graph_edges_end(graph, id); each++) {
            has_memory &= !is_in_an_item(marking, each->target) || LIST_ADD(items, each->target);
        }
    }
    /* Their container's room may be older than the loop. */
    for (size_t i = 0; has_memory && i < marking->question.fact_count; i++) {
        object_fact each = marking->question.facts[i];
        node_id id = each.kind == FACT_ITEM ? graph_node_at(graph, each.address) : NO_NODE;
        has_memory = id == NO_NODE || LIST_ADD(items, id);
    }
    /* The newest first, since a chain leads from there to all the others. */
    if (items.count > 0) {
        qsort_r(items.items, items.count, sizeof(node_id), newer_first, graph->nodes.items);
    }
    for (size_t i = 0; has_memory && i < items.count; i++) {
        ages ages = seen.items[items.items[i]]
                        ? (struct ages){0}
                        : follow_within_items(marking, items.items[i], seen.items);
        bool grows = shows_growth(&ages);
        while (marking->pending.count > 0) {
            node_id id = marking->pending.items[--marking->pending.count];
            marking->marks.items[id] = grows ? BLOCK_HELD : marking->marks.items[id];
        }
    }
    LIST_RELEASE(seen);
    LIST_RELEASE(items);
    return has_memory;
}

static void spread_from_roots(marking *marking) {
    const graph *graph = &marking->snapshot->graph;
    const roots *roots = &marking->snapshot->roots;
    spread_all_of(marking, BLOCK_HELD);
    for (size_t i = 0; i < roots->found.count; i++) {
        mark(marking, roots->found.items[i].pointer.target, BLOCK_HELD);
    }
    /* The program may work out the address of a mapping. */
    for (node_id id = 0; id < graph->nodes.count; id++) {
        if (graph->nodes.items[id].is_mapping) {
            mark(marking, id, BLOCK_HELD);
        }
    }
    spread(marking);
}

static void spread_from_containers(marking *marking) {
    spread_all_of(marking, CONTAINER);
    spread_all_of(marking, BLOCK_OWNED);
    spread_all_of(marking, EXCUSED);
}

/* What the first iteration loses is start-up. */
static bool has_any_suspect(const bool *suspects, void *context) {
    const graph *graph = &((const marking *)context)->snapshot->graph;
    node_id id = 0;
    while (id < graph->nodes.count && !(suspects[id] && graph->nodes.items[id].birth > 0)) {
        id++;
    }
    return id < graph->nodes.count;
}

static bool has_many_pieces(const bool *suspects, void *context) {
    const marking *marking = context;
    return may_keep_losing(&marking->snapshot->graph, suspects, marking->question.is_gaining);
}

/* A block that neither a root nor a bounded container leads to is held by an older one, or lost.
 * If it is held, so is what it shares with such a container. */
static void settle_the_rest(marking *marking) {
    snapshot *snapshot = marking->snapshot;
    const node *nodes = snapshot->graph.nodes.items;
    uint8_t *marks = marking->marks.items;
    spread_from_containers(marking);
    for (node_id id = 0; id < marking->marks.count; id++) {
        marking->suspects.items[id] = marks[id] == UNREACHED && is_programs_from_loop(&nodes[id]);
    }
    /* In a loop, counts alone decide where there is never a search. */
    if (marking->question.is_gaining || !snapshot_why_no_roots()) {
        marking->doubt = losses_confirm(
            snapshot, marking->suspects.items,
            marking->question.is_gaining ? has_many_pieces : has_any_suspect, marking);
    }
    for (node_id id = 0; id < marking->marks.count; id++) {
        if (marks[id] == BLOCK_BOUNDED) {
            marks[id] = UNREACHED;
        } else if (marks[id] == UNREACHED && nodes[id].is_lost) {
            marks[id] = BLOCK_LOST;
        } else if (marks[id] == UNREACHED && marking->doubt && marking->suspects.items[id]) {
            marks[id] = BLOCK_UNKNOWN;
        } else if (is_programs_from_loop(&nodes[id])) {
            mark(marking, id, BLOCK_HELD);
        }
    }
    spread(marking);
    spread_from_containers(marking);
}

static void mark_cached(node_id id, void *context) {
    uint8_t *reachability = &((marking *)context)->marks.items[id];
    *reachability = *reachability == UNREACHED ? CACHED : *reachability;
}

static bool mark_all(marking *marking) {
    size_t count = marking->snapshot->graph.nodes.count;
    if (!LIST_MAKE(marking->marks, count) || !LIST_MAKE(marking->suspects, count) ||
        !buffer_reserve(&marking->pending.storage, (count + 1) * sizeof(node_id))) {
        return false;
    }
    memset(marking->marks.items, UNREACHED, count);
    mark_facts(marking);
    spread_in_loop(marking, BLOCK_LOST);
    spread_in_loop(marking, BLOCK_IN_GRAPH);
    if (marking->question.seeks_cache_variables) {
        library_caches_each_block(marking->snapshot, mark_cached, marking);
    }
    for (node_id id = 0; id < count; id++) {
        const node *each = &marking->snapshot->graph.nodes.items[id];
        if (is_programs_from_loop(each) && each->stack &&
            marking->question.is_cache_entry[plain_stack_id(each->stack)]) {
            mark_cached(id, marking);
        }
    }
    spread_in_loop(marking, CACHED);
    spread_from_roots(marking);
    settle_the_rest(marking);
    return hold_growing_items(marking);
}

const char *reachability_find(reachability_question question, reachability_visitor *visit,
                              void *context) {
    if (snapshot_why_no_roots() && !question.is_gaining && question.fact_count == 0 &&
        !question.seeks_records) {
        return NULL;
    }
    marking marking = {snapshot_current(), .question = question};
    const graph *graph = &marking.snapshot->graph;
    snapshot_find_roots(marking.snapshot);
    bool is_marked = graph->nodes.items && mark_all(&marking);
    for (node_id id = 0; is_marked && id < marking.marks.count; id++) {
        const node *each = &graph->nodes.items[id];
        unsigned mark = marking.marks.items[id];
        if (is_programs_from_loop(each) || (each->is_mapping && each->stack)) {
            visit(each,
                  mark == CONTAINER || mark == EXCUSED ? BLOCK_OWNED
                  : mark == CACHED                     ? BLOCK_BOUNDED
                                                       : mark,
                  context);
        }
    }
    LIST_RELEASE(marking.marks);
    LIST_RELEASE(marking.pending);
    LIST_RELEASE(marking.suspects);
    return is_marked ? marking.doubt : NO_MEMORY_FOR_SEARCH;
}
