#include "explain/holders/older.h"

#include "explain/holders/sweep.h"
#include "explain/python_objects.h"
#include "hooks/mappings.h"

/* So many make a graph of some 25 MiB, and each step reads the whole heap. */
enum { FEW_BLOCKS = 1 << 18, MOST_STEPS = 4 };

typedef struct choice {
    const graph *graph;
    const bool *wanted;
    node_list nodes;
    size_t most;
    bool has_too_many;
} choice;

static void choose(const node *block, void *context) {
    choice *choice = context;
    if (!choice->has_too_many && graph_node_at(choice->graph, block->start) == NO_NODE) {
        choice->has_too_many =
            choice->nodes.count == choice->most || !LIST_ADD(choice->nodes, *block);
    }
}

static bool choose_all(choice *choice) {
    memory memory;
    choice->has_too_many = !memory_open_briefly(&memory);
    lock_take(&mapping_totals.guard);
    sweep_list_mappings(true, choose, choice);
    lock_give(&mapping_totals.guard);
    sweep_list_blocks(&memory, true, choose, choice);
    memory_close(&memory);
    return !choice->has_too_many;
}

/* What refers to a Python object is for Python to say. */
static bool is_python_object(memory *memory, const node *block) {
    uintptr_t words[LAST_LINK + 3] = {0};
    size_t count = (block->size < sizeof words ? block->size : sizeof words) / sizeof *words;
    return python_objects_are_known() && !block->is_from_loop &&
           memory_read(memory, block->start, words, count * sizeof *words) &&
           python_objects_find_links(words, count) < count;
}

/* Adds to `wanted` all that leads to it. */
static bool want_referrers(const graph *graph, memory *memory, bool *wanted) {
    LIST(uint32_t) first_to = {0}, next = {0}; /* lists of edges, each plus one */
    LIST(node_id) sources = {0}, pending = {0};
    bool has_memory = LIST_MAKE(first_to, graph->nodes.count) &&
                      LIST_MAKE(next, graph->edges.count) && LIST_MAKE(sources, graph->edges.count);
    for (node_id id = 0; has_memory && id < graph->nodes.count; id++) {
        for (const edge *each = graph_edges_begin(graph, id); each < graph_edges_end(graph, id);
             each++) {
            uint32_t index = (uint32_t)(each - graph->edges.items);
            sources.items[index] = id;
            next.items[index] = first_to.items[each->target];
            first_to.items[each->target] = index + 1;
        }
        has_memory = !wanted[id] || LIST_ADD(pending, id);
    }
    while (has_memory && pending.count > 0) {
        node_id id = pending.items[--pending.count];
        for (uint32_t at = first_to.items[id]; at; at = next.items[at - 1]) {
            node_id source = sources.items[at - 1];
            if (!wanted[source] && !is_python_object(memory, &graph->nodes.items[source])) {
                wanted[source] = true;
                has_memory &= LIST_ADD(pending, source);
            }
        }
    }
    LIST_RELEASE(first_to);
    LIST_RELEASE(next);
    LIST_RELEASE(sources);
    LIST_RELEASE(pending);
    return has_memory;
}

static void choose_source(sweep *sweep, const node *source, node_id target, uintptr_t pointer) {
    (void)pointer;
    choice *choice = sweep->context;
    const node_list *nodes = &choice->nodes;
    if (choice->wanted[target] &&
        (nodes->count == 0 || nodes->items[nodes->count - 1].start != source->start)) {
        choose(source, choice);
        sweep->is_done = choice->has_too_many;
    }
}

static bool choose_referrers(choice *choice, bool *wanted) {
    LIST_RELEASE(choice->nodes);
    *choice = (struct choice){choice->graph, wanted, .most = FEW_BLOCKS};
    memory memory;
    sweep sweep = {choice->graph, &memory, false, choose_source, .context = choice};
    bool is_read = memory_open(&memory) && want_referrers(choice->graph, &memory, wanted);
    if (is_read) {
        lock_take(&mapping_totals.guard);
        sweep_note_mappings(&sweep);
        lock_give(&mapping_totals.guard);
        sweep_small(&sweep);
        sweep_large(&sweep);
    }
    sweep_release(&sweep);
    memory_close(&memory);
    return is_read && !choice->has_too_many;
}

static bool add_chosen(choice *choice, bool is_chosen, snapshot *snapshot) {
    bool is_usable =
        !is_chosen || choice->nodes.count == 0 || snapshot_extend(snapshot, &choice->nodes);
    LIST_RELEASE(choice->nodes);
    return is_usable;
}

bool older_blocks_add_all(older_blocks *older, snapshot *snapshot) {
    choice choice = {&snapshot->graph, .most = graph_room_for_nodes(&snapshot->graph)};
    older->is_last = true;
    older->has_all = choose_all(&choice);
    return add_chosen(&choice, older->has_all, snapshot);
}

bool older_blocks_add(older_blocks *older, snapshot *snapshot, bool *wanted, bool lacks_path) {
    choice choice = {&snapshot->graph, .most = FEW_BLOCKS};
    if (older->steps == 0 && choose_all(&choice)) {
        older->is_last = older->has_all = true;
        return add_chosen(&choice, true, snapshot);
    }
    bool has_step = wanted && older->steps++ < MOST_STEPS && choose_referrers(&choice, wanted);
    older->is_last = !has_step || choice.nodes.count == 0;
    /* All of an interpreter's heap would only lead to its internals. */
    return add_chosen(&choice, has_step, snapshot) &&
           (has_step || !lacks_path || python_objects_are_known() ||
            older_blocks_add_all(older, snapshot));
}
