#include "hooks/heap/blocks.h"

#include "base/fork.h"
#include "base/used_pages.h"
#include "hooks/heap/block_table.h"
#include "hooks/heap/callers.h"
#include "hooks/heap/peak.h"
#include "hooks/heap/profile.h"
#include "hooks/reserves.h"
#include "stacks/stacks.h"

#include <string.h>
#include <unistd.h>

blocks heap_blocks;

static shadow fine_shadow;
static size_t (*_Atomic size_of_unknown)(void *block);
static bool expects_small_ones;
static _Atomic bool recording, lost_count, watching, handing_over;
static _Atomic bool counts_frees, traces_every_block;
static _Atomic uint64_t clock_now, frees_counted;
static _Atomic int64_t smallest_refused;
static _Atomic unsigned char first_state; /* of a site, once it is seen */
static _Atomic unsigned char calls_seen[SITES];

/* Each holds its site plus one, so that a place that is claimed but not yet filled reads as 0. */
static _Atomic uint16_t sites_in_order[SITES];
static _Atomic size_t sites_seen;

/* The address is inverted, or it would hide a lost block from Valgrind. 0 if there is none. */
static THREAD_LOCAL struct {
    uintptr_t inverted;
    resizing block;
} latest_traced;

static uint64_t stamp_of(unsigned kind, uint64_t birth) {
    return kind | (birth % ENTRY_BIRTHS) << ENTRY_BIRTH_SHIFT;
}

static uint64_t birth_of(uint64_t entry) { return (entry >> ENTRY_BIRTH_SHIFT) % ENTRY_BIRTHS; }

static stack_id stack_of(uint64_t entry) {
    return entry & ENTRY_HAS_ORIGIN ? NO_STACK : (stack_id)(entry >> ENTRY_STACK_SHIFT);
}

static caller_id spared_caller_of(uint64_t entry) {
    return entry & ENTRY_HAS_ORIGIN ? (caller_id)(entry >> ENTRY_STACK_SHIFT) : NO_CALLER;
}

static bool has_origin(uint64_t entry) {
    return entry & ENTRY_HAS_ORIGIN && !spared_caller_of(entry);
}

static size_t site_in(uint64_t entry) { return (entry >> ENTRY_SITE_SHIFT) % SITES; }

/* `sign` is 1 for a birth and -1 for a death. */
static void count(ledger *ledger, resizing block, int sign) {
    amount change = {sign * (int64_t)block.size, sign};
    if (!block.entry) {
        if (doing_own_work()) {
            return;
        }
        tally_add_own(&ledger->released, (amount){(int64_t)block.size, 1});
    } else if ((block.entry & ENTRY_KIND) == KIND_OWN) {
        return;
    }
    if (ledger_rise(ledger, change.size) && LOAD(watching)) {
        peak_by_stack_reach(&heap_peak_by_stack);
    }
    if (spared_caller_of(block.entry)) {
        caller_count(spared_caller_of(block.entry), sign,
                     birth_of(block.entry) != LOAD(clock_now) % ENTRY_BIRTHS);
    }
    stack_count(stack_of(block.entry), change, (block.entry & ENTRY_KIND) == KIND_SUPPRESSED);
    if ((block.entry & ENTRY_KIND) == KIND_COUNTED) {
        uint64_t birth = birth_of(block.entry), age = (LOAD(clock_now) - birth) % ENTRY_BIRTHS;
        tally_add_own(&ledger->by_site[site_in(block.entry)], change);
        tally_add_own(age < OLD_AGE ? &ledger->young_by_birth[birth % COHORTS] : &ledger->old,
                      change);
    }
}

static size_t size_in(const slot *slot, uint64_t entry) {
    size_t size = entry >> ENTRY_SIZE_SHIFT;
    return size == ENTRY_LARGE ? LOAD(slot[1]) >> ENTRY_BIRTH_SHIFT : size;
}

static resizing empty_slot(slot *slot) {
    resizing block = {.entry = atomic_exchange(slot, 0)};
    block.size = size_in(slot, block.entry);
    if (block.entry >> ENTRY_SIZE_SHIFT == ENTRY_LARGE) {
        STORE(slot[1], 0);
    }
    return block;
}

static bool holds_entry(const slot *slot) { return slot && (LOAD(*slot) & ENTRY_KIND); }

static slot *slot_of(uintptr_t address) {
    slot *slot = shadow_find(&heap_blocks.shadow, GRAIN, address);
    if (holds_entry(slot) && (LOAD(*slot) & ENTRY_PLACE) == (address & ENTRY_PLACE)) {
        return slot;
    }
    slot = LOAD(heap_blocks.fine_below) ? shadow_find(&fine_shadow, FINE_GRAIN, address) : NULL;
    return holds_entry(slot) ? slot : NULL;
}

static resizing take_out(void *block) {
    if (LOAD(counts_frees) && !doing_own_work()) {
        frees_counted++;
    }
    if (LOAD(watching)) {
        peak_note_death(block);
    }
    profile_remove(block);
    slot *slot = slot_of((uintptr_t)block);
    if (slot) {
        return empty_slot(slot);
    }
    size_t (*size_of)(void *) =
        this_thread.size_of_block ? this_thread.size_of_block : LOAD(size_of_unknown);
    return (resizing){.size = doing_own_work() ? 0 : size_of(block)};
}

/* Returns the whole entry, or 0 if there is no room for it. */
static uint64_t put_in(ledger *ledger, void *block, resizing record) {
    uintptr_t address = (uintptr_t)block;
    slot *slot = LOAD(lost_count) ? NULL
                 : record.size < LOAD(heap_blocks.fine_below)
                     ? shadow_make(&fine_shadow, FINE_GRAIN, address)
                     : shadow_make(&heap_blocks.shadow, GRAIN, address);
    if (!slot) {
        STORE(lost_count, true);
        return 0;
    }
    /* Either one allocation passed through two of our functions, or we missed a free. */
    resizing earlier = holds_entry(slot) ? empty_slot(slot) : (resizing){0};
    uint64_t size_field = record.size < ENTRY_LARGE ? record.size : ENTRY_LARGE;
    if (size_field == ENTRY_LARGE) {
        /* Shifted, so that it has no kind and cannot be taken for an entry. */
        STORE(slot[1], (uint64_t)record.size << ENTRY_BIRTH_SHIFT);
    }
    uint64_t entry = record.entry | (address & ENTRY_PLACE) | size_field << ENTRY_SIZE_SHIFT;
    STORE(*slot, entry);
    if (earlier.entry) {
        count(ledger, earlier, -1);
    }
    return entry;
}

bool blocks_recording(void) { return atomic_load_explicit(&recording, memory_order_acquire); }

static ledger *open_ledger(void) {
    if (!blocks_recording()) {
        return NULL;
    }
    ledger *ledger = ledger_of_this_thread();
    if (!ledger) {
        STORE(lost_count, true);
    }
    return ledger;
}

static unsigned visit_site(size_t site) {
    unsigned char state = LOAD(heap_blocks.site_states[site]), calls = LOAD(calls_seen[site]);
    if (calls < BUSY_CALLS && (LOAD(watching) || state == SITE_TRACED)) {
        STORE(calls_seen[site], calls + 1);
    }
    if (state == SITE_UNSEEN &&
        atomic_compare_exchange_strong(&heap_blocks.site_states[site], &state, LOAD(first_state))) {
        STORE(sites_in_order[sites_seen++ % SITES], (uint16_t)(site + 1));
        return LOAD(first_state);
    }
    return state;
}

static uint64_t with_stack(uint64_t entry, stack_id stack) {
    uint64_t others = entry & ~((uint64_t)UINT16_MAX << ENTRY_STACK_SHIFT);
    return others | (uint64_t)stack << ENTRY_STACK_SHIFT;
}

/* Call when `old` has been freed. If this thread has just made another block at the same site,
 * that is how a container grows, and how realloc looks under a sanitizer. */
static void note_regrowth(resizing old, bool by_realloc) {
    uintptr_t inverted = latest_traced.inverted;
    uint64_t entry = latest_traced.block.entry;
    latest_traced.inverted = 0;
    if (!inverted || (old.entry & ENTRY_KIND) != KIND_COUNTED) {
        return;
    }
    stack_id plain = stack_of(entry), before = stack_of(old.entry);
    if (!by_realloc && (site_in(entry) != site_in(old.entry) ||
                        birth_of(entry) != LOAD(clock_now) % ENTRY_BIRTHS)) {
        return;
    }
    stack_id regrown = stack_of_successor(plain, latest_traced.block.size, before, old.size);
    slot *slot = regrown != plain ? slot_of(~inverted) : NULL;
    /* Another thread may have freed the new block by now. */
    if (slot && atomic_compare_exchange_strong(slot, &entry, with_stack(entry, regrown))) {
        stack_count(plain, (amount){-(int64_t)latest_traced.block.size, -1}, false);
        stack_count(regrown, (amount){(int64_t)latest_traced.block.size, 1}, false);
    }
}

static provenance provenance_of(size_t site, const void *return_address, const void *frame) {
    bool is_traced = visit_site(site) == SITE_TRACED;
    return LOAD(traces_every_block) ? (provenance){.stack = stack_take(&heap_blocks)}
           : is_traced ? caller_trace(&heap_blocks, return_address, frame, LOAD(clock_now))
                       : (provenance){0};
}

static stack_id add(ledger *ledger, void *block, size_t size, uint64_t birth,
                    const void *return_address, const void *frame) {
    size_t site = site_of(return_address, frame), key = origin_key(return_address, frame);
    resizing record = {stamp_of(KIND_OWN, 0), size};
    stack_id stack = NO_STACK;
    bool is_sample = !doing_own_work() && profile_wants(size);
    if (!doing_own_work()) {
        provenance from = provenance_of(site, return_address, frame);
        /* Any caller will do to send a sample's free the slow way. */
        caller_id spared =
            from.spared ? from.spared : is_sample && !from.stack && size < ENTRY_LARGE;
        stack = from.stack;
        unsigned kind = stack_is_suppressed(stack) ? KIND_SUPPRESSED : KIND_COUNTED;
        record.entry = with_stack(stamp_of(kind, birth), stack | spared) | (uint64_t)site
                                                                               << ENTRY_SITE_SHIFT;
        if (spared || (!stack && LOAD(heap_block_table.is_kept) && origin_is_wanted(key) &&
                       origin_take(block, key, (unsigned)site))) {
            record.entry |= ENTRY_HAS_ORIGIN;
        }
        if (LOAD(watching)) {
            peak_note_birth(block, size);
        }
    }
    if (LOAD(handing_over)) {
        block_table_enter((uintptr_t)block, size, has_origin(record.entry));
    }
    uint64_t entry = put_in(ledger, block, record);
    if (entry) {
        count(ledger, record, 1);
    }
    if (stack && (entry & ENTRY_KIND) == KIND_COUNTED) {
        latest_traced.inverted = ~(uintptr_t)block;
        latest_traced.block = (resizing){entry, size};
    }
    reserves_add_block(block, size, key);
    if (is_sample) {
        profile_enter(block, size);
    }
    return stack;
}

/* A new block is full of its predecessors' pointers. With those, lost blocks would seem to hold one
 * another, and one stale root to hold them all. A checker has to see the block as it is. */
static void wipe(void *block, size_t size) {
    /* A larger one of the program's may have pages that it never touches. */
    size_t most = doing_own_work() ? SMALLEST_RESERVE : 2048;
    if (size <= most && LOAD(heap_block_table.is_kept)) {
        memset(block, 0, size);
    }
}

bool blocks_add_filled(void *block, size_t size, const void *return_address, const void *frame) {
    ledger *ledger = block ? open_ledger() : NULL;
    if (!ledger) {
        block_table_add(block, size, origin_key(return_address, frame));
    }
    return ledger && add(ledger, block, size, LOAD(clock_now), return_address, frame);
}

void blocks_add_slowly(void *block, size_t size, const void *return_address, const void *frame) {
    if (!block && !doing_own_work()) {
        note_smallest(&smallest_refused, size);
    }
    if (blocks_add_filled(block, size, return_address, frame) || (block && doing_own_work())) {
        wipe(block, size);
    }
}

void blocks_remove_slowly(void *block) {
    ledger *ledger = block ? open_ledger() : NULL;
    resizing old = {0};
    if (ledger) {
        old = take_out(block);
        count(ledger, old, -1);
        note_regrowth(old, false);
    }
    if (!old.entry || handing_over || !blocks_recording()) {
        block_table_remove(block);
    }
}

resizing blocks_resize_begin(void *block) {
    return open_ledger() ? take_out(block) : (resizing){0};
}

void blocks_resize_failed(void *block, resizing old, size_t size) {
    note_smallest(&smallest_refused, size > old.size ? size - old.size : 0);
    ledger *ledger = open_ledger();
    if (ledger && old.entry) {
        put_in(ledger, block, old);
    }
}

void blocks_resize_end(resizing old, void *block, size_t size, const void *return_address,
                       const void *frame) {
    ledger *ledger = open_ledger();
    if (!ledger) {
        block_table_add(block, size, origin_key(return_address, frame));
        return;
    }
    count(ledger, old, -1);
    if (block) {
        latest_traced.inverted = 0;
        bool was_counted = (old.entry & ENTRY_KIND) == KIND_COUNTED;
        add(ledger, block, size, was_counted ? birth_of(old.entry) : LOAD(clock_now),
            return_address, frame);
        note_regrowth(old, true);
    }
}

static void renew_stamp(void) {
    bool is_slow = !recording || watching || traces_every_block;
    STORE(heap_blocks.stamp, is_slow ? 0 : stamp_of(KIND_COUNTED, LOAD(clock_now)));
}

static void forget_all(void) {
    shadow_clear(&heap_blocks.shadow, GRAIN);
    shadow_clear(&fine_shadow, FINE_GRAIN);
    ledgers_clear();
}

bool blocks_start(const blocks_setup *setup) {
    size_t fine_below = expects_small_ones ? 1 << GRAIN : setup->fine_below;
    if (!shadow_open(&heap_blocks.shadow) || (fine_below && !shadow_open(&fine_shadow))) {
        return false;
    }
    /* A thread that is still inside a call from the last loop can leave one stray entry. That
     * shifts the level once, and no verdict depends on the level. */
    forget_all();
    for (size_t site = 0; site < SITES; site++) {
        STORE(heap_blocks.site_states[site], SITE_UNSEEN);
        STORE(sites_in_order[site], 0);
        STORE(calls_seen[site], 0);
    }
    origins_renew();
    reserves_renew();
    callers_forget();
    sites_seen = 0;
    first_state = SITE_SEEN;
    lost_count = traces_every_block = false;
    size_of_unknown = setup->size_of_unknown;
    heap_blocks.fine_below = fine_below;
    recording = true;
    blocks_set_clock(0, false);
    heap_blocks.interposing = setup->interposing;
    return true;
}

void blocks_expect_small_ones(void) {
    expects_small_ones = true;
    if (shadow_open(&fine_shadow)) {
        heap_blocks.fine_below = 1 << GRAIN;
    } else {
        lost_count = true;
    }
}

static block_record record_of(const slot *slot, uint64_t entry) {
    uint64_t now = LOAD(clock_now);
    return (block_record){.size = size_in(slot, entry),
                          .birth = now - (now - birth_of(entry)) % ENTRY_BIRTHS,
                          .stack = stack_of(entry),
                          .site = (uint16_t)site_in(entry),
                          .has_origin = has_origin(entry),
                          .is_own_work = (entry & ENTRY_KIND) == KIND_OWN};
}

bool blocks_find(uintptr_t address, block_record *found) {
    bool may_start_block = address % (1 << FINE_GRAIN) == 0 && address >> SHADOW_ADDRESS_BITS == 0;
    const slot *slot = blocks_recording() && may_start_block ? slot_of(address) : NULL;
    uint64_t entry = slot ? LOAD(*slot) : 0;
    if (!(entry & ENTRY_KIND)) {
        return false;
    }
    *found = record_of(slot, entry);
    return !found->is_own_work;
}

size_t blocks_size_at(uintptr_t address) {
    block_record record = {0};
    blocks_find(address, &record);
    return record.size ? record.size : block_table_size_at(address);
}

void blocks_write_off(uintptr_t address) {
    slot *slot = slot_of(address);
    if (slot) {
        empty_slot(slot);
    }
}

typedef struct walk {
    block_visitor *visit;
    void *context;
} walk;

static void visit_slot(uintptr_t address, const slot *slot, void *context) {
    const walk *walk = context;
    uint64_t entry = LOAD(*slot);
    if (entry & ENTRY_KIND) {
        block_record record = record_of(slot, entry);
        walk->visit(address | (entry & ENTRY_PLACE), &record, walk->context);
    }
}

void blocks_each(int page_map, block_visitor *visit, void *context) {
    shadow_each(&heap_blocks.shadow, GRAIN, page_map, visit_slot, &(walk){visit, context});
    shadow_each(&fine_shadow, FINE_GRAIN, page_map, visit_slot, &(walk){visit, context});
}

static void switch_off(void) {
    heap_blocks.interposing = false;
    heap_blocks.stamp = 0;
    recording = false;
    handing_over = false;
}

static void hand_over_block(uintptr_t address, const block_record *record, void *context) {
    (void)context;
    block_table_enter(address, record->size, record->has_origin);
    if (!slot_of(address)) {
        block_table_remove((void *)address); /* Another thread has freed it just now. */
    }
}

/* Meanwhile other threads take the slow way, and keep both records. */
static void hand_over(void) {
    handing_over = true;
    heap_blocks.stamp = 0;
    int page_map = used_pages_open();
    blocks_each(page_map, hand_over_block, NULL);
    if (page_map >= 0) {
        close(page_map);
    }
    if (lost_count) {
        block_table_note_gap("an earlier loop had no memory to record every block");
    }
}

void blocks_stop(void) {
    if (heap_block_table.is_kept) {
        hand_over();
    }
    switch_off();
    forget_all();
    origins_renew();
    reserves_renew();
}

static void forget_the_loop(void) {
    if (recording && heap_block_table.is_kept) {
        hand_over();
    }
    switch_off();
    ledgers_forked();
}
IN_FORKED_CHILD(forget_the_loop);

void blocks_set_clock(uint64_t now, bool watch) {
    for (ledger *each = ledger_newest(); each; each = each->older) {
        STORE(each->rise, 0);
        STORE(each->peak_rise, 0);
    }
    if (watch) {
        for (size_t i = 0, site; (site = blocks_site_at(i)) < SITES; i++) {
            if (LOAD(heap_blocks.site_states[site]) != SITE_TRACED) {
                STORE(calls_seen[site], 0);
            }
        }
    }
    STORE(watching, watch);
    STORE(clock_now, now);
    renew_stamp();
}

void blocks_count_frees(void) {
    frees_counted = 0;
    counts_frees = true;
    heap_blocks.stamp = 0;
}

uint64_t blocks_frees_counted(void) {
    counts_frees = false;
    renew_stamp();
    return recording ? frees_counted : UINT64_MAX;
}

int64_t blocks_peak_rise(void) {
    int64_t sum = 0;
    for (const ledger *each = ledger_newest(); each; each = each->older) {
        sum += LOAD(each->peak_rise);
    }
    return sum;
}

void blocks_trace_every_site(void) {
    callers_lend_samples();
    first_state = SITE_TRACED;
    for (size_t i = 0, site; (site = blocks_site_at(i)) < SITES; i++) {
        STORE(heap_blocks.site_states[site], SITE_TRACED);
    }
}

void blocks_trace_every_block(bool does) {
    traces_every_block = does;
    renew_stamp();
}

int64_t blocks_rise(void) {
    int64_t sum = 0;
    for (const ledger *each = ledger_newest(); each; each = each->older) {
        sum += LOAD(each->rise);
    }
    return sum;
}

unsigned blocks_calls_at(size_t site) { return LOAD(calls_seen[site]); }

unsigned blocks_take_calls(size_t site) {
    unsigned calls = blocks_calls_at(site);
    STORE(calls_seen[site], 0);
    return calls;
}

size_t blocks_site_at(size_t index) {
    size_t stored = index < SITES ? LOAD(sites_in_order[index]) : 0;
    return stored ? stored - 1 : SITES;
}

int64_t blocks_take_refused(void) {
    return LOAD(smallest_refused) ? atomic_exchange(&smallest_refused, 0) : 0;
}

bool blocks_lost_count(void) { return LOAD(lost_count); }

void blocks_give_up(void) {
    shadow_give_up(&heap_blocks.shadow, GRAIN);
    shadow_give_up(&fine_shadow, FINE_GRAIN);
    lost_count = true;
}
