/* The mmap meter. */
#include "base/files.h"
#include "base/limits.h"
#include "base/loaded.h"
#include "hooks/mappings.h"
#include "hooks/segments.h"
#include "meters/faults.h"
#include "meters/guarded.h"

#include <sys/mman.h>
#include <unistd.h>

static bool sees_planted_mapping(void) {
    __typeof__(&mmap) acquire = program_definition("mmap");
    __typeof__(&munmap) release = program_definition("munmap");
    int64_t page = getpagesize(), before = mappings_bytes_here();
    unsigned depth = own_work_suspend();
    void *planted = acquire(NULL, (size_t)page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int64_t during = mappings_bytes_here();
    if (planted != MAP_FAILED) {
        release(planted, (size_t)page);
    }
    own_work_resume(depth);
    return during == before + page && mappings_bytes_here() == before;
}

static meter_availability mmap_start(const meter *meter, meter_setup *setup) {
    if (!sees_planted_mapping()) {
        explain_bypass("mmap", "mmap", setup->explanation);
        return METER_BLIND;
    }
    guarded_set_loop(meter, true);
    uint64_t most_mappings = 65530; /* the kernel's default */
    file_read_number("/proc/sys/vm/max_map_count", 0, &most_mappings);
    setup->cap = (amount){setup->byte_cap, cap_within(most_mappings, setup->leaked_mappings)};
    return METER_MEASURING;
}

static reading mmap_read(const meter *meter, moment moment) {
    mappings_note_sample();
    if (moment_is_exact(moment)) {
        segments_recount();
    }
    return guarded_read(meter, moment);
}

typedef struct listing {
    void (*each)(void *context, uintptr_t handle, uint16_t stack);
    void *context;
} listing;

static void list_opening(const range *opening, bool is_from_loop, void *context) {
    const listing *listing = context;
    if (is_from_loop) {
        listing->each(listing->context, opening->start, opening->origin.stack);
    }
}

static void list_openings(void (*each)(void *context, uintptr_t handle, uint16_t stack),
                          void *context) {
    lock_take(&mapping_totals.guard);
    mappings_each_opening(list_opening, &(listing){each, context});
    lock_give(&mapping_totals.guard);
}

const meter mmap_meter = {
    .name = "mmap",
    .unit = LEAKLOOP_BYTES,
    .has_older_handles = true,
    .records = &mapping_totals,
    .start = mmap_start,
    .read = mmap_read,
    .stop = guarded_stop,
    .trace = trace_holdings,
    .handles = list_openings,
};
