#include "hooks/heap/give_way.h"

#include "base/fork.h"
#include "base/limits.h"
#include "base/lock.h"
#include "base/pages.h"
#include "base/thread_progress.h"
#include "hooks/heap/block_table.h"
#include "hooks/heap/blocks.h"
#include "hooks/heap/profile.h"

enum { GOING = -1, PATIENCE_NAPS = 10000 };

static _Atomic int holders;
static THREAD_LOCAL int holds_here;
static lock giving; /* A second thread that is refused waits here until there is room. */
static retired_pages *retired;

bool tables_hold(void) {
    int seen = holders;
    while (seen != GOING && !atomic_compare_exchange_weak(&holders, &seen, seen + 1)) {
    }
    holds_here += seen != GOING;
    return seen != GOING;
}

void tables_let_go(void) {
    holds_here--;
    holders--;
}

void tables_retire(retired_pages *note, void *start, size_t size) {
    *note = (retired_pages){retired, start, size};
    retired = note;
}

static bool shut_out_holders(void) {
    for (int naps = 0; !holds_here && naps < PATIENCE_NAPS; naps++) {
        if (atomic_compare_exchange_strong(&holders, &(int){0}, GOING)) {
            return true;
        }
        nap();
    }
    return false;
}

void give_way_now(void) {
    int saved_errno = errno;
    lock_take(&giving);
    if (shut_out_holders()) {
        blocks_give_up();
        block_table_give_up();
        holders = 0;
    }
    /* If some thread has not moved, the pages stay until the next time. */
    if (retired && await_other_threads()) {
        while (retired) {
            retired_pages note = *retired;
            retired = note.next;
            pages_unmap(note.start, note.size);
        }
    }
    lock_give(&giving);
    errno = saved_errno;
}

bool give_way_to(size_t size) {
    /* In this order, since another thread may be turning the one into the other. */
    uint64_t ours = pages_in_use(), left = address_space_left();
    bool may_help = !doing_own_work() && left != UINT64_MAX && size - smaller(size, left) <= ours;
    if (may_help) {
        profile_tell(ALLOCATION_AT_LIMIT, size);
        give_way_now();
    }
    if (!may_help || address_space_left() < size) {
        profile_tell(ALLOCATION_REFUSED, size);
    }
    return may_help;
}

static void forget_other_threads(void) {
    lock_reset(&giving);
    holders = holds_here;
}
IN_FORKED_CHILD(forget_other_threads);
