#include "explain/holders/snapshot.h"

#include "base/limits.h"
#include "base/loaded.h"
#include "explain/holders/replica.h"
#include "hooks/heap/census.h"
#include "hooks/mappings.h"

#include <inttypes.h>
#include <pthread.h>
#include <time.h>

static const graph_limits LIMITS = {
    .nodes = 8000000, .roots = 4000000, .edges = 64000000, .bytes = 8ULL << 30};

/* The search must fit in what a loop may take: it often runs when memory is nearly gone. */
enum { BYTES_PER_NODE = 112, BYTES_PER_ROOT = 256, BYTES_PER_EDGE = 16 };

/* Replicas are tried for this long, until one has caught no thread in a realloc. */
enum { REPLICA_NANOSECONDS = 500000000 };

/* Threads hardly ran if the reading took this many times as long as all of them together. */
enum { IDLE_RATIO = 50 };

static const char *why_not_here(void) {
#ifndef __x86_64__
    return "they are searched for only on x86-64";
#endif
    if (under_sanitizer()) {
        return "they are not searched for under a sanitizer. Run a plain build to see them";
    }
    if (under_valgrind()) {
        return "they are not searched for under Valgrind. Run without it to see them";
    }
    return NULL;
}

static void explain_shortfall(const graph *graph, text *gap) {
    if (graph->shortfall == SHORT_OF_MEMORY) {
        text_add(gap, "there was no memory left for the search");
    } else if (graph->shortfall == SHORT_OF_BYTES) {
        text_format(gap, "the search stopped at its limit of %" PRIu64 " GiB",
                    graph->limits.bytes >> 30);
    } else if (graph->shortfall == SHORT_OF_NODES) {
        text_format(gap, "the search stopped at its limit of %" PRIu64 " blocks",
                    graph->limits.nodes);
    } else {
        text_format(gap, "the search stopped at its limit of %" PRIu64 " pointers",
                    graph->shortfall == SHORT_OF_ROOTS ? graph->limits.roots : graph->limits.edges);
    }
}

/* Such a block is in no record. Each thread's flag lies as far from its thread pointer as ours. */
static bool any_is_resizing(const others *others, memory *memory) {
    uintptr_t offset = (uintptr_t)&this_thread.is_resizing - (uintptr_t)pthread_self();
    char flag = 0;
    for (size_t i = 0; i < others->count && !flag; i++) {
        memory_read(memory, others->items[i].thread_pointer + offset, &flag, sizeof flag);
    }
    return flag;
}

static void find_pointers(snapshot *snapshot, memory *memory, const others *others) {
    call_frame caller;
    cfi_capture(&caller);
    roots_find(&snapshot->roots, &snapshot->graph, memory, caller, others);
    graph_find_edges(&snapshot->graph, memory);
    snapshot->roots.missed_some |= memory->missed_some;
}

static bool read_in_place(snapshot *snapshot, look look, const char **gap) {
    others before = {0}, now = {0};
    int64_t began = thread_cpu_time(0);
    bool knows_others = others_list(&before), has_nodes = false, is_blurred = false;
    memory memory;
    if (memory_open(&memory)) {
        is_blurred = any_is_resizing(&before, &memory);
        lock_take(&mapping_totals.guard);
        graph_add_mappings(&snapshot->graph);
        lock_give(&mapping_totals.guard);
        has_nodes = graph_find_nodes(&snapshot->graph, &memory);
    } else {
        *gap = "the process's memory could not be read. That needs /proc, a few free descriptors, "
               "and either process_vm_readv or /proc/self/mem";
    }
    if (has_nodes) {
        knows_others &= before.count == 0 || others_list(&now); /* They may have moved by now. */
        find_pointers(snapshot, &memory, &now);
    }
    int64_t tolerated = look == LOOK_LAST ? (thread_cpu_time(0) - began) / IDLE_RATIO : 0;
    is_blurred |= others_catch_up(&before) > tolerated;
    if (!*gap && !knows_others) {
        *gap = "the other threads' stacks could not be found";
    } else if (!*gap && is_blurred && look == LOOK_LAST) {
        *gap = "other threads kept running, and no copy of the process could be read instead";
    }
    snapshot->is_tentative = look == LOOK_GLANCE || is_blurred;
    memory_close(&memory);
    LIST_RELEASE(before);
    LIST_RELEASE(now);
    return has_nodes;
}

/* Only the replica can walk its records of blocks. All else is read from outside. */
typedef struct listing {
    graph graph;
    others others;
    bool has_nodes, is_resizing;
} listing;

static void find_nodes_in_replica(void *context) {
    listing *job = context;
    memory memory;
    if (memory_open(&memory)) {
        job->is_resizing = any_is_resizing(&job->others, &memory);
        job->has_nodes = !job->is_resizing && graph_find_nodes(&job->graph, &memory);
    }
    memory_close(&memory);
}

/* `list` has come from the replica, and its storage is still there. */
static bool fetch(memory *memory, buffer *list, size_t size) {
    uintptr_t theirs = (uintptr_t)list->data;
    *list = (buffer){0};
    return buffer_reserve(list, size) && memory_read(memory, theirs, list->data, size);
}

/* Sets `may_retry` if it failed only because of the moment. */
static bool read_replica(snapshot *snapshot, bool *may_retry) {
    listing job = {.graph = snapshot->graph}, done = {0};
    replica replica = {0};
    bool is_read = others_list(&job.others);
    /* Held over the copy, so that the list is true of it. The kernel holds up mmap for as long. */
    lock_take(&mapping_totals.guard);
    graph_add_mappings(&job.graph);
    is_read = is_read && replica_begin(&replica, find_nodes_in_replica, &job, sizeof job);
    lock_give(&mapping_totals.guard);
    others_catch_up(&job.others);
    if (is_read) {
        memory memory;
        graph *graph = &snapshot->graph;
        is_read = replica_await(&replica, &memory, &done, sizeof done) && done.has_nodes;
        if (is_read) {
            *graph = done.graph;
            is_read = fetch(&memory, &graph->nodes.storage, graph->nodes.count * sizeof(node));
            is_read &= fetch(&memory, &graph->landmarks.storage,
                             graph->landmarks.count * sizeof(uintptr_t));
        }
        if (is_read) {
            find_pointers(snapshot, &memory, &job.others);
        }
        memory_close(&memory);
    }
    replica_end(&replica);
    graph_release(&job.graph);
    LIST_RELEASE(job.others);
    *may_retry = done.is_resizing;
    return is_read;
}

static int64_t nanoseconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool read_at_rest(snapshot *snapshot) {
    bool is_read = false, may_try = replica_is_safe();
    for (int64_t end = nanoseconds_now() + REPLICA_NANOSECONDS;
         may_try && nanoseconds_now() < end;) {
        is_read = read_replica(snapshot, &may_try);
    }
    snapshot->is_tentative = !is_read;
    return is_read;
}

bool snapshot_take(snapshot *snapshot, look look) {
    if (why_not_here()) {
        text_add(&snapshot->gap, why_not_here());
        return false;
    }
    uint64_t room = (uint64_t)default_byte_cap();
    snapshot->graph.limits = (graph_limits){.nodes = smaller(LIMITS.nodes, room / BYTES_PER_NODE),
                                            .roots = smaller(LIMITS.roots, room / BYTES_PER_ROOT),
                                            .edges = smaller(LIMITS.edges, room / BYTES_PER_EDGE),
                                            .bytes = LIMITS.bytes};
    snapshot->graph.is_glance = look == LOOK_GLANCE;
    roots_prepare(&snapshot->roots);
    const char *gap = census_gap() ? census_gap() : mappings_gap();
    bool is_taken =
        look == LOOK_REPLICA ? read_at_rest(snapshot) : read_in_place(snapshot, look, &gap);
    if (snapshot->graph.shortfall) {
        explain_shortfall(&snapshot->graph, &snapshot->gap);
    } else if (gap) {
        text_add(&snapshot->gap, gap);
    } else if (snapshot->roots.missed_some && !snapshot->is_tentative) {
        text_add(&snapshot->gap, "some of the process's memory could not be read");
    }
    snapshot->is_tentative &= look == LOOK_GLANCE || !snapshot->gap.length;
    return is_taken;
}

void snapshot_release(snapshot *snapshot) {
    graph_release(&snapshot->graph);
    roots_release(&snapshot->roots);
    text_release(&snapshot->gap);
}
