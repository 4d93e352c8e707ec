#include "explain/holders/losses.h"

#include "explain/holders/process_copy.h"
#include "explain/holders/sweep.h"
#include "hooks/heap/block_table.h"
#include "hooks/heap/blocks.h"
#include "hooks/mappings.h"
#include "verdict/structure.h"

#include <time.h>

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

/* Copies are tried for this long, until one has caught no thread in a realloc. */
enum { COPY_NANOSECONDS = 500000000 };

/* Threads hardly ran if the reading took this many times as long as all of them together. */
enum { IDLE_RATIO = 50 };

/* A thread that frees nothing moves no container. It can still move a pointer past one reading, but
 * not the same one past several. */
enum { QUIET_READINGS = 3, MOST_READINGS = 6 };

/* What the other threads did during a reading, from the best to the worst. */
typedef enum activity { AT_REST, HARDLY_RAN, FREED_NOTHING, BUSY } activity;

typedef struct proof {
    snapshot *snapshot;
    bool *suspects;
    size_t suspect_count;
    loss_test *matters;
    void *context;
    LIST(node_id) cleared;   /* in this reading */
    const loaded_file *file; /* whose data is being read */
    sweep sweep;
    others others;
    bool is_resizing, has_missed;
} proof;

static void clear_one(proof *proof, node_id id) {
    if (proof->suspects[id]) {
        proof->suspects[id] = false;
        proof->cleared.items[proof->cleared.count++] = id;
        proof->sweep.is_done = --proof->suspect_count == 0;
    }
}

/* Another thread may have freed a suspect, and made another block in its place. */
static bool is_suspect(const proof *proof, const node *block) {
    const graph *graph = &proof->snapshot->graph;
    node_id id = graph_node_at(graph, block->start);
    return id != NO_NODE && proof->suspects[id] && graph->nodes.items[id].start == block->start &&
           graph->nodes.items[id].size == block->size;
}

static void clear(sweep *sweep, const node *source, node_id target, uintptr_t pointer) {
    proof *proof = sweep->context;
    const graph *graph = sweep->graph;
    if (!proof->suspects[target] || is_suspect(proof, source) ||
        is_allocators_note(proof->file, &graph->nodes.items[target], pointer)) {
        return;
    }
    size_t next = proof->cleared.count;
    for (clear_one(proof, target); next < proof->cleared.count; next++) {
        node_id id = proof->cleared.items[next];
        for (const edge *each = graph_edges_begin(graph, id); each < graph_edges_end(graph, id);
             each++) {
            clear_one(proof, each->target);
        }
    }
}

static bool is_open(const proof *proof) {
    return proof->suspect_count > 0 &&
           (!proof->matters || proof->matters(proof->suspects, proof->context));
}

static void read_span(proof *proof, span place, const loaded_file *file) {
    proof->file = file;
    sweep_read(&proof->sweep, &(node){.start = place.start, .size = place.end - place.start});
    proof->file = NULL;
}

static void read_all(proof *proof, memory *memory) {
    const roots *roots = &proof->snapshot->roots;
    sweep *sweep = &proof->sweep;
    sweep->memory = memory;
    proof->cleared.count = 0;
    for (size_t i = 0; i < roots->places.count; i++) {
        read_span(proof, roots->places.items[i].span, roots->places.items[i].file);
    }
    for (size_t i = 0; proof->snapshot->is_blurred && i < roots->whole_stacks.count; i++) {
        read_span(proof, roots->whole_stacks.items[i], NULL);
    }
    sweep_small(sweep);
    if (is_open(proof)) {
        sweep_large(sweep);
    }
    /* The graph has no edge for a pointer in disguise. */
    for (size_t i = 0; sweep->is_wary && i < proof->cleared.count; i++) {
        sweep_read(sweep, &sweep->graph->nodes.items[proof->cleared.items[i]]);
    }
    proof->has_missed = memory->missed_some || sweep->lacks_memory;
}

/* Returns with `mapping_totals.guard` held. */
static bool begin_reading(proof *proof, bool is_wary) {
    snapshot *snapshot = proof->snapshot;
    snapshot->is_blurred |= others_catch_up(&snapshot->others) > 0;
    sweep_release(&proof->sweep);
    LIST_RELEASE(proof->others);
    proof->sweep = (sweep){&snapshot->graph, NULL, is_wary, clear, .context = proof};
    bool knows_others = others_list(&proof->others);
    lock_take(&mapping_totals.guard);
    sweep_note_mappings(&proof->sweep);
    return knows_others;
}

static activity read_in_place(proof *proof, bool is_wary) {
    int64_t began = thread_cpu_time(0);
    blocks_count_frees();
    bool knows_others = begin_reading(proof, is_wary);
    lock_give(&mapping_totals.guard);
    memory memory;
    proof->has_missed = !memory_open(&memory);
    bool is_resizing = others_are_resizing(&proof->others, &memory);
    if (!proof->has_missed) {
        read_all(proof, &memory);
    }
    memory_close(&memory);
    int64_t others_ran = others_catch_up(&proof->others);
    bool has_freed = blocks_frees_counted() > 0;
    return !knows_others || is_resizing                              ? BUSY
           : others_ran == 0                                         ? AT_REST
           : others_ran <= (thread_cpu_time(0) - began) / IDLE_RATIO ? HARDLY_RAN
           : has_freed                                               ? BUSY
                                                                     : FREED_NOTHING;
}

static void read_in_copy(void *job) {
    proof *proof = job;
    memory memory;
    proof->sweep.context = proof;
    proof->has_missed = !memory_open_copy(&memory);
    proof->is_resizing = others_are_resizing(&proof->others, &memory);
    if (!proof->has_missed && !proof->is_resizing) {
        read_all(proof, &memory);
    }
    memory_close(&memory);
}

static int64_t nanoseconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* A copy lacks the memory that is shared or withheld from a child. That was read in place. */
static bool read_copy(proof *proof) {
    bool is_read = false, may_try = process_copy_is_safe();
    for (int64_t end = nanoseconds_now() + COPY_NANOSECONDS; may_try && nanoseconds_now() < end;) {
        process_copy copy = {0};
        /* The lock is held over the copy, so that the list of mappings is true of it. */
        is_read = begin_reading(proof, true) &&
                  process_copy_begin(&copy, read_in_copy, proof, sizeof *proof);
        lock_give(&mapping_totals.guard);
        struct proof done = {0};
        if (is_read) {
            memory memory;
            is_read = process_copy_await(&copy, &memory, &done, sizeof done) && !done.has_missed &&
                      !done.is_resizing &&
                      memory_read(&memory, (uintptr_t)proof->suspects, proof->suspects,
                                  proof->snapshot->graph.nodes.count);
            memory_close(&memory);
        }
        process_copy_end(&copy);
        proof->suspect_count = is_read ? done.suspect_count : proof->suspect_count;
        may_try = done.is_resizing;
    }
    return is_read;
}

static const char *why_in_doubt(proof *proof) {
    bool were_at_rest = read_in_place(proof, false) == AT_REST;
    if (proof->snapshot->gap || !is_open(proof) || (!were_at_rest && read_copy(proof))) {
        return proof->snapshot->gap;
    }
    activity others = read_in_place(proof, true);
    if (others == AT_REST) {
        return proof->has_missed ? "some of the process's memory could not be read" : NULL;
    }
    if (!is_open(proof) || (were_at_rest && read_copy(proof))) {
        return NULL;
    }
    for (int readings = 1, quiet = 0; others > HARDLY_RAN && is_open(proof); readings++) {
        quiet = others == FREED_NOTHING && proof->cleared.count == 0 ? quiet + 1 : 0;
        if (quiet == QUIET_READINGS) {
            break;
        }
        if (readings + QUIET_READINGS - quiet > MOST_READINGS) {
            return "other threads kept running and freeing memory, and no copy of the process "
                   "could be read instead";
        }
        others = read_in_place(proof, true);
    }
    return NULL;
}

const char *losses_confirm(snapshot *snapshot, bool *suspects, loss_test *matters, void *context) {
    graph *graph = &snapshot->graph;
    proof proof = {snapshot, suspects, .matters = matters, .context = context};
    for (node_id id = 0; id < graph->nodes.count; id++) {
        proof.suspect_count += suspects[id];
    }
    const char *doubt = !is_open(&proof)                                 ? NULL
                        : !snapshot->has_roots                           ? snapshot->gap
                        : !LIST_MAKE(proof.cleared, proof.suspect_count) ? NO_MEMORY_FOR_SEARCH
                                                                         : why_in_doubt(&proof);
    doubt = doubt ? doubt : block_table_gap(); /* The records may have been given up meanwhile. */
    bool is_still_open = is_open(&proof);
    for (node_id id = 0; is_still_open && id < graph->nodes.count; id++) {
        node *each = &graph->nodes.items[id];
        /* Another thread may have freed it since the snapshot. */
        suspects[id] = suspects[id] &&
                       (each->is_mapping || each->size == 0 || blocks_size_at(each->start) > 0);
        each->is_lost = suspects[id] && !doubt;
    }
    sweep_release(&proof.sweep);
    LIST_RELEASE(proof.others);
    LIST_RELEASE(proof.cleared);
    return is_still_open ? doubt : NULL;
}
