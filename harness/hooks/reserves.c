#include "hooks/reserves.h"

#include "base/fork.h"
#include "base/hash.h"
#include "hooks/heap/block_table.h"
#include "hooks/heap/blocks.h"
#include "hooks/next.h"
#include "stacks/lasting.h"

/* An arena is one of a few from its caller and of its size, and a tensor is not. */
enum { KINDS = 4096, STACKS_PER_KIND = 8 };

static ranges reserves;
static lock guard;
static _Atomic unsigned char stacks_taken[KINDS];

void reserves_add(range added, size_t key) {
    if (added.end - added.start < SMALLEST_RESERVE || doing_own_work() ||
        !LOAD(heap_block_table.is_kept)) {
        return;
    }
    _Atomic unsigned char *taken = &stacks_taken[hash_add(key, added.end - added.start) % KINDS];
    if (LOAD(*taken) < STACKS_PER_KIND) {
        STORE(*taken, LOAD(*taken) + 1);
        added.made_at = lasting_stack_take();
    }
    added.number = ranges_next_number++;
    lock_take(&guard);
    if (ranges_cut(&reserves, added.start, added.end, UINT64_MAX, NULL)) {
        ranges_add(&reserves, added, NULL);
    }
    lock_give(&guard);
}

void reserves_unmap(range gone, uint64_t began) {
    lock_take(&guard);
    ranges_cut(&reserves, gone.start, gone.end, began, NULL);
    lock_give(&guard);
}

void reserves_renew(void) {
    for (size_t kind = 0; kind < KINDS; kind++) {
        STORE(stacks_taken[kind], 0);
    }
}

static bool is_live(const range *reserve) {
    enum { ROUNDING = 8 };
    size_t size = reserve->end - reserve->start;
    return reserve->is_block ? blocks_size_at(reserve->start) - size < ROUNDING
                             : !is_allocator_code(reserve->caller);
}

void reserves_each(void (*visit)(const range *reserve, void *context), void *context) {
    lock_take(&guard);
    const range *each;
    for (uintptr_t at = 0; (each = ranges_from(&reserves, at));) {
        at = each->end;
        if (is_live(each)) {
            visit(each, context);
        } else {
            ranges_cut(&reserves, each->start, at, UINT64_MAX, NULL);
        }
    }
    lock_give(&guard);
}

static void drop_if_torn(void) {
    if (lock_reset(&guard)) {
        reserves = (ranges){0};
    }
}
IN_FORKED_CHILD(drop_if_torn);
