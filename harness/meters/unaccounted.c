/* The safety net: private pages that lie in nothing which a meter, the allocator, libc or leakloop
 * is known to have acquired. Finding them takes a walk through the address space, so that is made
 * only when the kernel's count of private memory has risen. */
#include "base/loaded.h"
#include "base/memory.h"
#include "base/used_pages.h"
#include "hooks/heap/block_table.h"
#include "hooks/heap/blocks.h"
#include "hooks/mappings.h"
#include "meters/kernel_counts.h"

#include <unistd.h>

static struct {
    unsigned rises_to_wait_for, rises_between_walks;
    int64_t faults, private_bytes;
    bool has_baseline;
    int64_t baseline, level;
    pacing pacing;
} net;

/* Of the latest walk, which may have been in an earlier loop. */
static int64_t last_count = -1;

static bool read_private_bytes(int64_t *bytes) {
    return read_kilobytes("/proc/thread-self/status", "\nRssAnon:", "\nVmSwap:", bytes);
}

typedef struct survey {
    memory memory;
    ranges unknown;
    bool is_complete;
    uintptr_t end_of_block;
    int64_t bytes;
} survey;

static void strike_out(uintptr_t start, uintptr_t end, void *context) {
    survey *survey = context;
    uintptr_t page = (uintptr_t)getpagesize();
    survey->is_complete &=
        ranges_cut(&survey->unknown, start, (end + page - 1) / page * page, UINT64_MAX, NULL);
}

static void strike_out_mapping(const range *range, bool is_from_loop, void *survey) {
    (void)is_from_loop;
    strike_out(range->start, range->end, survey);
}

/* glibc gives other threads heaps of this size and alignment, which begin with this record. */
enum { THREAD_HEAP = 64 << 20 };
typedef struct thread_heap {
    uintptr_t arena, previous, size, opened_size;
} thread_heap;

/* Returns the size of the allocator's heap or block that begins in that page, or 0. */
static size_t allocators_part_at(uintptr_t page, memory *memory) {
    thread_heap heap;
    if (page % THREAD_HEAP == 0 && memory_read(memory, page, &heap, sizeof heap) && heap.size > 0 &&
        heap.size <= heap.opened_size && heap.opened_size <= THREAD_HEAP && heap.arena &&
        heap.arena % THREAD_HEAP <= 2 * sizeof heap) {
        return THREAD_HEAP;
    }
    /* A block with a mapping to itself starts at its alignment. */
    for (size_t offset = 0; offset <= (size_t)getpagesize(); offset = offset ? 2 * offset : 16) {
        size_t size = blocks_size_at(page + offset);
        if (size) {
            return offset + size;
        }
    }
    return 0;
}

static void count_run(uintptr_t start, uintptr_t end, void *context) {
    survey *survey = context;
    uintptr_t page = (uintptr_t)getpagesize();
    for (uintptr_t at = start > survey->end_of_block ? start : survey->end_of_block; at < end;) {
        size_t known = allocators_part_at(at, &survey->memory);
        survey->bytes += known ? 0 : (int64_t)page;
        at += known ? (known + page - 1) / page * page : page;
        survey->end_of_block = at;
    }
}

static bool is_threads_stack(const region *region, const struct region *below) {
    enum { LARGEST_GUARD = 64 * 1024 };
    return below && below->is_closed && !below->is_named && below->span.end == region->span.start &&
           below->span.end - below->span.start <= LARGEST_GUARD;
}

static void list_unknown(survey *survey) {
    for (size_t i = 0; i < survey->memory.regions.count; i++) {
        const region *each = &survey->memory.regions.items[i];
        if (!each->is_named && !each->is_shared && !each->is_closed &&
            !is_threads_stack(each, i > 0 ? each - 1 : NULL)) {
            /* Static memory may have been merged with whatever was mapped next to it. */
            uintptr_t page = (uintptr_t)getpagesize();
            uintptr_t end_of_file =
                (extent_around((void *)each->span.start).end + page - 1) / page * page;
            range added = {.start = end_of_file ? end_of_file : each->span.start,
                           .end = each->span.end};
            survey->is_complete &= ranges_add(&survey->unknown, added, NULL);
        }
    }
    lock_take(&mapping_totals.guard);
    mappings_each_of_anyone(strike_out_mapping, survey);
    lock_give(&mapping_totals.guard);
    survey->is_complete &= pages_each(strike_out, survey) && !mappings_gap();
}

static bool count_unknown(int64_t *bytes) {
    survey survey = {0};
    survey.is_complete = memory_open(&survey.memory) && survey.memory.page_map >= 0;
    list_unknown(&survey);
    const range *each;
    for (uintptr_t at = 0; survey.is_complete && (each = ranges_from(&survey.unknown, at));
         at = each->end) {
        /* From glibc 2.42, what lies above a guard page in the same region is stacks. */
        span room =
            memory_between_guards(&survey.memory, (span){each->start, each->end}, each->start);
        used_pages_each(survey.memory.page_map, room.start, room.end, count_run, &survey);
    }
    memory_close(&survey.memory);
    arena_release(&survey.unknown.nodes);
    *bytes = survey.bytes;
    return survey.is_complete;
}

static bool has_moved(void) {
    int64_t before = net.private_bytes;
    return page_faults() != net.faults && read_private_bytes(&net.private_bytes) &&
           (net.private_bytes > before || (net.private_bytes < before && net.level > 0));
}

static reading unaccounted_read(const meter *meter, moment moment) {
    (void)meter;
    int64_t bytes;
    if (pacing_is_due(&net.pacing, moment)) {
        bool is_due = has_moved();
        if (is_due && net.rises_to_wait_for > 0) {
            net.rises_to_wait_for--;
        } else if (is_due && count_unknown(&bytes)) {
            /* Then it is another meter's growth that makes it rise. */
            net.rises_to_wait_for = bytes == last_count ? net.rises_between_walks : 0;
            last_count = bytes;
            net.baseline = net.has_baseline ? net.baseline : bytes;
            net.has_baseline = true;
            net.level = bytes - net.baseline;
        }
        net.faults = page_faults();
        pacing_note(&net.pacing, net.level);
    }
    return (reading){.held.size = net.level};
}

static meter_availability unaccounted_start(const meter *meter, meter_setup *setup) {
    (void)meter;
    int64_t bytes;
    if (!LOAD(heap_block_table.is_kept)) {
        text_add(setup->explanation, TOUCHES_PAGES_ITSELF);
        return METER_DISPLACED;
    }
    if (!read_private_bytes(&bytes) || access("/proc/thread-self/pagemap", R_OK) != 0) {
        text_add(setup->explanation, "the kernel does not tell which pages are in use");
        return METER_DISPLACED;
    }
    memset(&net, 0, sizeof net);
    /* What it promises rises at every sample, and most quick loops then need no walk at all. */
    net.rises_between_walks = policy_of(setup->plan)->misses_rare_growth ? QUICK_LOOK - 1 : 0;
    net.rises_to_wait_for = net.rises_between_walks;
    setup->cap.size = setup->byte_cap;
    return METER_MEASURING;
}

const meter unaccounted_meter = {
    .name = "unaccounted",
    .unit = LEAKLOOP_BYTES,
    .is_last_resort = true,
    .start = unaccounted_start,
    .read = unaccounted_read,
};
