/* The record of every block allocated in the loop: its size as requested, its birth, and where it
 * came from. This code runs inside malloc and free. The common case is inline here and takes no
 * lock; blocks.c has the rest. */
#ifndef LEAKLOOP_HOOKS_HEAP_BLOCKS_H
#define LEAKLOOP_HOOKS_HEAP_BLOCKS_H

#include "hooks/heap/ledger.h"
#include "hooks/heap/shadow.h"

/* A block's entry, from the lowest bit up:
 *    2  kind
 *    1  whether origins.c has its stack; beside a stack, that this is a caller_id instead
 *    2  bits 3 and 4 of the address, to tell apart the blocks that could share a slot
 *   15  birth; it wraps, which only puts off the counting of a very old block's death
 *   16  stack, or 0
 *   12  site
 *   16  size; ENTRY_LARGE means that the next slot holds it */
enum {
    ENTRY_KIND = 3,
    ENTRY_HAS_ORIGIN = 1 << 2,
    ENTRY_PLACE = 3 << 3,
    ENTRY_BIRTH_SHIFT = 5,
    ENTRY_BIRTHS = 1 << 15,
    ENTRY_STACK_SHIFT = 20,
    ENTRY_SITE_SHIFT = 36,
    ENTRY_SIZE_SHIFT = 48,
    ENTRY_LARGE = 0xffff,
};
enum { KIND_COUNTED = 1, KIND_SUPPRESSED = 2, KIND_OWN = 3 };

/* glibc keeps blocks 32 bytes apart. The smaller ones of other allocators go in a finer map. */
enum { GRAIN = 5, FINE_GRAIN = 3 };

enum { SITE_UNSEEN, SITE_SEEN, SITE_TRACED };

typedef struct blocks {
    /* The kind and birth of a block born now, or 0 to send every call to blocks.c. */
    _Atomic uint64_t stamp;
    _Atomic size_t fine_below;
    shadow shadow;
    _Atomic bool interposing; /* a loop is on, and no sanitizer reports the blocks instead */
    _Atomic unsigned char site_states[SITES];
} blocks;

extern HIDDEN blocks heap_blocks;

/* Tells callers apart without unwinding: the return address and the depth of the stack. It uses
 * only bits that address randomisation leaves alone, so every run splits the heap the same way. */
ALWAYS_INLINE size_t site_of(const void *return_address, const void *frame) {
    uintptr_t depth = (this_thread.stack_base - (uintptr_t)frame) >> 4;
    return ((uintptr_t)return_address + depth * 0x9e5) % SITES;
}

void blocks_add_slowly(void *block, size_t size, const void *return_address, const void *frame);
void blocks_remove_slowly(void *block);

/* Records a block that comes with content, and leaves that alone. Returns whether it took a stack.
 */
bool blocks_add_filled(void *block, size_t size, const void *return_address, const void *frame);

/* Records an allocation, and may zero it. `block` is NULL if it failed. */
ALWAYS_INLINE void blocks_add(void *block, size_t size, const void *return_address,
                              const void *frame) {
    uintptr_t address = (uintptr_t)block;
    ledger *ledger = this_thread.counting;
    uint64_t stamp = LOAD(heap_blocks.stamp);
    size_t site = site_of(return_address, frame);
    slot *slot;
    if (LIKELY(shadow_shortcut(&heap_blocks.shadow, GRAIN, address, &slot) && block && ledger &&
               stamp && size < ENTRY_LARGE && size >= LOAD(heap_blocks.fine_below) &&
               size < this_thread.until_sample &&
               LOAD(heap_blocks.site_states[site]) == SITE_SEEN && !LOAD(*slot))) {
        this_thread.until_sample -= size;
        STORE(*slot, stamp | (address & ENTRY_PLACE) | (uint64_t)site << ENTRY_SITE_SHIFT |
                         (uint64_t)size << ENTRY_SIZE_SHIFT);
        amount change = {(int64_t)size, 1};
        tally_add_own(&ledger->by_site[site], change);
        tally_add_own(&ledger->young_by_birth[(stamp >> ENTRY_BIRTH_SHIFT) % COHORTS], change);
        ledger_rise(ledger, change.size);
        return;
    }
    blocks_add_slowly(block, size, return_address, frame);
}

/* Call before the block is freed: afterwards another thread may own its slot. If it returns false
 * it has done nothing, and blocks_remove_slowly() must. */
ALWAYS_INLINE bool blocks_remove_quickly(void *block) {
    uintptr_t address = (uintptr_t)block;
    ledger *ledger = this_thread.ledger;
    uint64_t stamp = LOAD(heap_blocks.stamp);
    slot *slot;
    if (LIKELY(shadow_shortcut(&heap_blocks.shadow, GRAIN, address, &slot) && ledger && stamp)) {
        uint64_t entry = LOAD(*slot), size = entry >> ENTRY_SIZE_SHIFT;
        uint64_t difference = entry ^ (stamp | (address & ENTRY_PLACE));
        if (LIKELY(difference << (64 - ENTRY_SITE_SHIFT) == 0 && size != ENTRY_LARGE)) {
            STORE(*slot, 0);
            amount change = {-(int64_t)size, -1};
            tally_add_own(&ledger->by_site[(entry >> ENTRY_SITE_SHIFT) % SITES], change);
            tally_add_own(&ledger->young_by_birth[(stamp >> ENTRY_BIRTH_SHIFT) % COHORTS], change);
            STORE(ledger->rise, LOAD(ledger->rise) + change.size);
            return true;
        }
    }
    return false;
}

ALWAYS_INLINE void blocks_remove(void *block) {
    if (!blocks_remove_quickly(block)) {
        blocks_remove_slowly(block);
    }
}

/* A block that is being resized: out of the map, but still counted. */
typedef struct resizing {
    uint64_t entry; /* 0 for a block from before the loop */
    size_t size;
} resizing;

resizing blocks_resize_begin(void *block);
void blocks_resize_failed(void *block, resizing old, size_t size);
/* The block keeps its birth. `block` is NULL if it was resized to nothing. */
void blocks_resize_end(resizing old, void *block, size_t size, const void *return_address,
                       const void *frame);

bool blocks_recording(void);

/* The rest is for the loop's thread. */

typedef struct blocks_setup {
    size_t fine_below;
    bool interposing;
    size_t (*size_of_unknown)(void *block);
} blocks_setup;

bool blocks_start(const blocks_setup *setup);
/* The blocks that are still live pass to the block table. */
void blocks_stop(void);

/* From now on, blocks may lie closer together than glibc's. */
void blocks_expect_small_ones(void);

typedef struct block_record {
    size_t size;
    uint64_t birth; /* on the clock below */
    uint16_t stack, site;
    bool has_origin;
    bool is_own_work; /* if so, it has only a size */
} block_record;

/* Whether a block that the program allocated in the loop starts at `address`. */
bool blocks_find(uintptr_t address, block_record *found);

/* Of any live block that starts there, to within a word; 0 if none does. */
size_t blocks_size_at(uintptr_t address);

/* For a block that is proven lost. It stays counted, but does not pass to the block table. */
void blocks_write_off(uintptr_t address);

typedef void block_visitor(uintptr_t address, const block_record *record, void *context);

/* All live blocks that were born in the loop. `page_map` is from used_pages_open(). */
void blocks_each(int page_map, block_visitor *visit, void *context);

/* Blocks are born at `now` until the next call. While `watch` is set every call is slow, in
 * return for the stacks at the peak and blocks_calls_at(). */
void blocks_set_clock(uint64_t now, bool watch);

/* Between these two, the program's frees and resizes are counted, and every call is slow. */
void blocks_count_frees(void);
uint64_t blocks_frees_counted(void);

/* The sum of each thread's highest rise in bytes since the clock was set. */
int64_t blocks_peak_rise(void);

void blocks_trace_every_site(void);

/* While this is set every block gets a stack, and none is spared. */
void blocks_trace_every_block(bool does);

/* What all threads have gained in bytes since the clock was set. */
int64_t blocks_rise(void);

/* How often the site allocated in the last iteration that was watched, up to BUSY_CALLS. */
unsigned blocks_calls_at(size_t site);
/* The same for a site that is traced, since this was last asked. */
unsigned blocks_take_calls(size_t site);

/* The sites in the order of their first use. Returns SITES past the last. */
size_t blocks_site_at(size_t index);

/* The smallest request that has failed since the last call, or 0. */
int64_t blocks_take_refused(void);

/* Whether a block went unrecorded for lack of memory. */
bool blocks_lost_count(void);

/* For give_way.c, on any thread. It forgets every block, and so loses count. */
void blocks_give_up(void);

#endif
