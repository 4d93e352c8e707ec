/* The heap meter as the loop sees it: starts the record of blocks, proves it, and sums it up. */
#include "meters/heap.h"
#include "base/limits.h"
#include "base/pages.h"
#include "hooks/heap/allocator.h"
#include "hooks/heap/peak.h"
#include "hooks/heap/rebinding.h"
#include "hooks/heap/sanitizer.h"
#include "meters/faults.h"
#include "meters/meter.h"

#include <malloc.h>
#include <string.h>
#include <unistd.h>

/* What the smallest block costs in the allocator and in leakloop together. */
enum { SMALLEST_FOOTPRINT = 40 };

/* glibc rounds a block of 128 KiB or more up to a page. Others have four size classes a doubling.
 */
static const double PAGE_ROUNDING = 1.0 / 32, SIZE_CLASS_ROUNDING = 1.0 / 4;

static struct {
    const plan *plan;
    uint64_t clock;
    int64_t last_level;
    bool was_watching, is_limited;
    uint16_t site_order[SITES];
    amount by_site[SITES]; /* in that order */
    size_t sites;
    amount matured[COHORTS]; /* what each place in young_by_birth has added to `old` so far */
    amount old;
} heap;

static int64_t blocks_counted_here(void) {
    int64_t count = 0;
    for (size_t i = 0, site; (site = blocks_site_at(i)) < SITES; i++) {
        count += this_thread.ledger ? LOAD(this_thread.ledger->by_site[site].count) : 0;
    }
    return count;
}

/* Allocates as the program would, through whichever definitions it is bound to. */
static bool sees_planted_block(const char *acquire_name, const char *release_name) {
    enum { PLANTED_BYTES = 1000 };
    void *(*acquire)(size_t) = program_definition(acquire_name);
    void (*release)(void *) = program_definition(release_name);
    if (!acquire || !release) {
        return false;
    }
    unsigned depth = own_work_suspend();
    release(acquire(PLANTED_BYTES)); /* The first call may set things up. */
    int64_t before = blocks_counted_here();
    void *planted = acquire(PLANTED_BYTES);
    int64_t during = blocks_counted_here();
    release(planted);
    int64_t after = blocks_counted_here();
    own_work_resume(depth);
    return during > before && after == before;
}

static bool proves_itself(text *explanation) {
    if (!sees_planted_block("malloc", "free")) {
        explain_bypass("malloc", "malloc", explanation);
        return false;
    }
    /* Our own operator new needs no proof beyond malloc's. */
    if (resolved()->route == ROUTE_BYPASSED && next._Znwm &&
        !sees_planted_block("_Znwm", "_ZdlPv")) {
        explain_bypass("_Znwm", "operator new", explanation);
        return false;
    }
    return true;
}

static blocks_setup setup_for_this_process(void) {
    if (under_sanitizer()) {
        return (blocks_setup){.fine_below = 1 << GRAIN, .size_of_unknown = sanitizer_block_size};
    }
    const char *path = resolved()->allocator.path;
    bool is_glibc = path && strstr(path, "/libc.so.6");
    return (blocks_setup){.fine_below = is_glibc ? 0 : 1 << GRAIN,
                          .interposing = true,
                          .size_of_unknown = malloc_usable_size};
}

static const char *heap_fault(void) {
    return !blocks_lost_count() ? NULL
           : address_space_left() == UINT64_MAX
               ? NO_MEMORY_FOR_RECORDS
               : "the program needed the address space of its records. Raise `ulimit -v` or `-d`";
}

static meter_availability heap_start(const meter *meter, meter_setup *setup) {
    (void)meter;
    blocks_setup blocks = setup_for_this_process();
    if (under_sanitizer() && !sanitizer_hook()) {
        text_add(setup->explanation,
                 "the sanitizer has no room for another pair of malloc hooks. Install fewer");
        return METER_BLIND;
    }
    if (!blocks_start(&blocks)) {
        text_add(setup->explanation, NO_MEMORY_FOR_RECORDS);
        return METER_BLIND;
    }
    if (!proves_itself(setup->explanation)) {
        if (heap_fault()) {
            text_release(setup->explanation);
            text_add(setup->explanation, heap_fault());
        }
        blocks_stop();
        return METER_BLIND;
    }
    memset(&heap, 0, sizeof heap);
    heap.plan = setup->plan;
    stacks_start();
    peak_start(setup->plan->peak_limit);
    setup->rounding = blocks.fine_below && blocks.interposing ? SIZE_CLASS_ROUNDING : PAGE_ROUNDING;
    setup->page_size = getpagesize();
    /* Tiny blocks take up far more than was asked for. */
    uint64_t block_cap =
        (uint64_t)setup->byte_cap / (setup->cap_is_default ? SMALLEST_FOOTPRINT : 1);
    setup->cap = (amount){setup->byte_cap, (int64_t)block_cap};
    return METER_MEASURING;
}

static amount sum_sites(void) {
    heap.sites = 0;
    for (size_t site; (site = blocks_site_at(heap.sites)) < SITES; heap.sites++) {
        heap.site_order[heap.sites] = (uint16_t)site;
        heap.by_site[heap.sites] = (amount){0, 0};
    }
    amount total = {0, 0};
    for (const ledger *ledger = ledger_newest(); ledger; ledger = ledger->older) {
        for (size_t i = 0; i < heap.sites; i++) {
            amount held = tally_read(&ledger->by_site[heap.site_order[i]]);
            heap.by_site[i] = amount_plus(heap.by_site[i], held);
            total = amount_plus(total, held);
        }
    }
    return total;
}

/* Ledgers only ever add to a cohort's place, so what is new there belongs to this cohort. A write
 * that comes too late is picked up the next time round. */
static amount cohort_of(uint64_t birth) {
    amount cohort = {0, 0};
    for (const ledger *ledger = ledger_newest(); ledger; ledger = ledger->older) {
        cohort = amount_plus(cohort, tally_read(&ledger->young_by_birth[birth % COHORTS]));
    }
    return amount_minus(cohort, heap.matured[birth % COHORTS]);
}

static void mature(uint64_t birth) {
    amount cohort = cohort_of(birth), *matured = &heap.matured[birth % COHORTS];
    heap.old = amount_plus(heap.old, cohort);
    *matured = amount_plus(*matured, cohort);
}

static void heap_count_survivors(int64_t *by_age, size_t ages) {
    for (uint64_t age = 0; age < ages && age <= heap.clock; age++) {
        by_age[age] = cohort_of(heap.clock - age).count;
    }
}

/* The loader and a growing stack are refused without our hearing of it, so they need room ahead. */
static void leave_room(moment moment) {
    if (moment_is_exact(moment)) {
        heap.is_limited = address_space_left() != UINT64_MAX;
    }
    if (heap.is_limited && (blocks_lost_count() || !pages_can_spare(0))) {
        give_way_now();
    }
}

static reading heap_read(const meter *meter, moment moment) {
    (void)meter;
    uint64_t iteration = moment.iteration;
    if (moment_is_exact(moment) && LOAD(heap_block_table.is_kept)) {
        rebind_entry_points();
    }
    reading reading = {.peak = heap.last_level + blocks_peak_rise(),
                       .refused = blocks_take_refused()};
    uint64_t clock = plan_clock(heap.plan, iteration);
    reading.peak_by_stack = heap.was_watching ? &heap_peak_by_stack : NULL;
    if (moment.watches_peak && !heap.was_watching) {
        peak_resume();
    }
    heap.was_watching = moment.watches_peak;
    blocks_set_clock(clock, moment.watches_peak);
    if (clock != heap.clock && clock >= OLD_AGE) {
        mature(clock - OLD_AGE);
    }
    heap.clock = clock;
    reading.held = sum_sites();
    reading.old = heap.old;
    for (const ledger *ledger = ledger_newest(); ledger; ledger = ledger->older) {
        reading.old = amount_plus(reading.old, tally_read(&ledger->old));
        reading.released = amount_plus(reading.released, tally_read(&ledger->released));
    }
    heap.last_level = reading.held.size - reading.released.size;
    leave_room(moment);
    reading.fault = heap_fault();
    return reading;
}

int64_t heap_level_roughly(void) { return heap.last_level + blocks_rise(); }

int64_t heap_level_now(void) {
    int64_t level = sum_sites().size;
    for (const ledger *ledger = ledger_newest(); ledger; ledger = ledger->older) {
        level -= tally_read(&ledger->released).size;
    }
    return level;
}

static void heap_stop(const meter *meter) {
    (void)meter;
    blocks_stop();
}

static size_t heap_sites(const amount **held) {
    *held = heap.by_site;
    return heap.sites;
}

static void heap_trace(const meter *meter, size_t site) {
    (void)meter;
    if (site == EVERY_SITE) {
        blocks_trace_every_site();
    } else {
        STORE(heap_blocks.site_states[blocks_site_at(site)], SITE_TRACED);
    }
}

static void heap_spare(size_t site) {
    STORE(heap_blocks.site_states[blocks_site_at(site)], SITE_SEEN);
}

static unsigned heap_calls_at(size_t site) { return blocks_calls_at(blocks_site_at(site)); }

static unsigned heap_take_calls(size_t site) { return blocks_take_calls(blocks_site_at(site)); }

bool heap_find_block(const void *start, loop_block *found) {
    block_record record;
    if (!blocks_find((uintptr_t)start, &record)) {
        return false;
    }
    *found = (loop_block){.size = record.size,
                          .birth = plan_iteration_at(heap.plan, record.birth),
                          .stack = record.stack ? plain_stack(record.stack) : NULL};
    return true;
}

const meter heap_meter = {
    .name = "heap",
    .unit = LEAKLOOP_BYTES,
    .knows_age = true,
    .records = &heap_blocks,
    .start = heap_start,
    .read = heap_read,
    .late_fault = heap_fault,
    .stop = heap_stop,
    .sites = heap_sites,
    .count_survivors = heap_count_survivors,
    .trace = heap_trace,
    .spare = heap_spare,
    .calls_at = heap_calls_at,
    .take_calls = heap_take_calls,
};
