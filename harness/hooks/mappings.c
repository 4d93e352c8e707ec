/* mmap and its like, for the program's own calls and not those of its allocator or of libc. They
 * are recorded outside loops too, which costs little beside the system call and tells exactly what
 * a loop unmaps.
 *
 * No lock is held across the system call, so another thread may be given an address and record it
 * before this one has struck it out. An unmapping therefore strikes out only what was recorded
 * before it began. */
#undef _FILE_OFFSET_BITS /* It would rename mmap to mmap64, and both are defined here. */

#include "hooks/mappings.h"

#include "base/fork.h"
#include "hooks/heap/census.h"
#include "hooks/next.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

guarded_holdings mapping_totals;
static ranges mapped;
static _Atomic uint64_t next_number;
static _Atomic bool is_incomplete; /* unlike a lost count, this outlasts the loop */
static THREAD_LOCAL int64_t bytes_mapped_here;

static void observe(const range *range, int sign) {
    amount change = {sign * (int64_t)(range->end - range->start), sign};
    holdings_count(&mapping_totals.totals, range->origin, change);
}

static range range_at(const void *address, size_t length) {
    return (range){.start = (uintptr_t)address, .end = (uintptr_t)address + length};
}

static bool strike_out(range pages, uint64_t before) {
    uintptr_t page = (uintptr_t)getpagesize();
    return ranges_cut(&mapped, pages.start, (pages.end + page - 1) / page * page, before, observe);
}

static bool is_the_programs(const void *caller) {
    return !doing_own_work() && !extent_holds(next.allocator, caller);
}

static range new_range(const void *address, size_t length, const void *caller) {
    range added = range_at(address, length);
    size_t key = origin_key(caller, __builtin_frame_address(0));
    added.caller = caller;
    added.origin = holdings_origin(&mapping_totals.totals);
    added.has_origin = !added.origin.stack && LOAD(heap_census.is_kept) && origin_is_wanted(key) &&
                       origin_take(address, key, NO_SITE);
    return added;
}

/* Either range may be empty. `began` is `next_number` from before the system call. */
static void record(range gone, uint64_t began, range added) {
    bytes_mapped_here += (int64_t)(added.end - added.start) - (int64_t)(gone.end - gone.start);
    lock_take(&mapping_totals.guard);
    added.number = next_number++;
    /* The new range replaces whatever was there, by MAP_FIXED or because it has just been unmapped.
     */
    if (!strike_out(gone, began) || !strike_out(added, added.number) ||
        !ranges_add(&mapped, added, observe)) {
        mapping_totals.totals.lost_count = is_incomplete = true;
    }
    lock_give(&mapping_totals.guard);
}

static void *map(void *address, size_t length, int protection, int flags, int fd, off_t offset,
                 const void *caller) {
    void *result = next.mmap(address, length, protection, flags, fd, offset);
    if (result != MAP_FAILED && is_the_programs(caller)) {
        record((range){0}, 0, new_range(result, length, caller));
    } else if (result == MAP_FAILED && errno == ENOMEM && is_the_programs(caller)) {
        note_smallest(&mapping_totals.totals.smallest_refused, length);
    }
    return result;
}

EXPORT void *mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset) {
    return map(address, length, protection, flags, fd, offset, __builtin_return_address(0));
}

EXPORT void *mmap64(void *address, size_t length, int protection, int flags, int fd,
                    off64_t offset) {
    return map(address, length, protection, flags, fd, offset, __builtin_return_address(0));
}

EXPORT int munmap(void *address, size_t length) {
    uint64_t began = next_number;
    int result = next.munmap(address, length);
    if (result == 0 && is_the_programs(__builtin_return_address(0))) {
        record(range_at(address, length), began, (range){0});
    }
    return result;
}

EXPORT void *mremap(void *address, size_t old_length, size_t length, int flags, ...) {
    enum { KEEPS_OLD_MAPPING = 4 }; /* MREMAP_DONTUNMAP, which older headers lack */
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & (MREMAP_FIXED | KEEPS_OLD_MAPPING) ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    uint64_t began = next_number;
    void *result = (void *)syscall(SYS_mremap, address, old_length, length, flags, target);
    if (result != MAP_FAILED && is_the_programs(__builtin_return_address(0))) {
        record(range_at(address, flags & KEEPS_OLD_MAPPING ? 0 : old_length), began,
               new_range(result, length, __builtin_return_address(0)));
    }
    return result;
}

int64_t mappings_bytes_here(void) { return bytes_mapped_here; }

void mappings_each(void (*visit)(const range *range, bool is_from_loop, void *context),
                   void *context) {
    for (const range *each = ranges_from(&mapped, 0); each;
         each = ranges_from(&mapped, each->end)) {
        /* What the allocator mapped while it started up could not be told apart then. */
        if (!extent_holds(next.allocator, each->caller)) {
            visit(each, holdings_is_current(&mapping_totals.totals, each->origin), context);
        }
    }
}

const char *mappings_gap(void) {
    return is_incomplete ? "the record of the program's mappings is incomplete" : NULL;
}

static void forget_the_loop(void) {
    if (lock_reset(&mapping_totals.guard)) {
        mapped = (ranges){0};
        is_incomplete = true;
    }
    holdings_set_loop(&mapping_totals.totals, false);
}
IN_FORKED_CHILD(forget_the_loop);
