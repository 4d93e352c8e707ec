#include "explain/holders/snapshot.h"

#include "base/fork.h"
#include "base/limits.h"
#include "base/loaded.h"
#include "explain/holders/sweep.h"
#include "hooks/heap/block_table.h"
#include "hooks/mappings.h"

#define UNREADABLE                                                                                 \
    "the process's memory could not be read. That needs /proc, a few free descriptors, and "       \
    "either process_vm_readv or /proc/self/mem"

static snapshot current;
static bool is_taken;

const char *snapshot_why_no_roots(void) {
    if (!PROCESSOR_IS_KNOWN) {
        return "the heap is searched only on x86-64 and 64-bit Arm";
    }
    if (under_sanitizer()) {
        return "the heap is not searched under a sanitizer. Run a plain build for that";
    }
    if (under_valgrind()) {
        return "the heap is not searched under Valgrind. Run without it for that";
    }
    return NULL;
}

static void note_gap(snapshot *snapshot, const char *why) {
    snapshot->gap = snapshot->gap ? snapshot->gap : why;
}

static void note_reading(snapshot *snapshot, const memory *memory) {
    snapshot->is_blurred |= others_catch_up(&snapshot->others) > 0;
    note_gap(snapshot, snapshot->graph.is_out_of_room ? NO_MEMORY_FOR_SEARCH : NULL);
    /* What a running thread has unmapped is no gap. */
    if (!snapshot->is_blurred && (memory->missed_some || snapshot->roots.missed_some)) {
        note_gap(snapshot, "some of the process's memory could not be read");
    }
}

static void add_node(const node *block, void *nodes) {
    current.graph.is_out_of_room |= !LIST_ADD(*(node_list *)nodes, *block);
}

/* With no nodes to add, it lists the loop's. */
static bool read_graph(snapshot *snapshot, node_list *added) {
    memory memory;
    node_list young = {0};
    bool is_readable = memory_open(&memory);
    note_gap(snapshot, is_readable ? NULL : UNREADABLE);
    if (!added) {
        snapshot->is_blurred =
            !others_list(&snapshot->others) || others_are_resizing(&snapshot->others, &memory);
        lock_take(&mapping_totals.guard);
        sweep_list_mappings(false, add_node, &young);
        lock_give(&mapping_totals.guard);
        sweep_list_blocks(&memory, false, add_node, &young);
    }
    bool has_nodes = !snapshot->graph.is_out_of_room &&
                     graph_add_nodes(&snapshot->graph, added ? added : &young);
    if (has_nodes && is_readable) {
        graph_find_edges(&snapshot->graph, &memory);
    }
    note_reading(snapshot, &memory);
    memory_close(&memory);
    LIST_RELEASE(young);
    return has_nodes && is_readable;
}

snapshot *snapshot_current(void) {
    if (!is_taken) {
        is_taken = true;
        /* It often runs when memory is nearly gone. */
        current = (snapshot){.graph.room = (uint64_t)default_byte_cap(0)};
        read_graph(&current, NULL);
    }
    return &current;
}

void snapshot_drop(void) {
    if (is_taken) {
        graph_release(&current.graph);
        roots_release(&current.roots);
        LIST_RELEASE(current.others);
        is_taken = false;
    }
}

/* Another thread may have been half way through a change. */
static void abandon(void) { is_taken = false; }
IN_FORKED_CHILD(abandon);

bool snapshot_find_roots(snapshot *snapshot) {
    if (snapshot_why_no_roots()) {
        snapshot->gap = snapshot_why_no_roots();
        return false;
    }
    if (snapshot->has_roots || !snapshot->graph.nodes.items) {
        return snapshot->has_roots;
    }
    note_gap(snapshot, block_table_gap() ? block_table_gap() : mappings_gap());
    roots_prepare(&snapshot->roots);
    memory memory;
    others now = {0};
    snapshot->has_roots = memory_open(&memory);
    note_gap(snapshot, snapshot->has_roots ? NULL : UNREADABLE);
    note_gap(snapshot, others_list(&now) ? NULL : "the other threads' stacks could not be found");
    if (snapshot->has_roots) {
        call_frame caller;
        cfi_capture(&caller);
        roots_find(&snapshot->roots, &snapshot->graph, &memory, caller, &now);
    }
    note_reading(snapshot, &memory);
    memory_close(&memory);
    LIST_RELEASE(now);
    return snapshot->has_roots;
}

bool snapshot_extend(snapshot *snapshot, node_list *added) {
    roots_release(&snapshot->roots);
    snapshot->has_roots = false;
    return read_graph(snapshot, added) && snapshot_find_roots(snapshot);
}
