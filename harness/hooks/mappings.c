/* Mappings are recorded outside loops too, which costs little beside the system call and tells
 * exactly what a loop unmaps. Only the program's own count, and not its allocator's or libc's.
 *
 * No lock is held across the system call, so another thread may be given an address and record it
 * before this one has struck it out. An unmapping therefore strikes out only what was recorded
 * before it began. */
#undef _FILE_OFFSET_BITS /* It would rename mmap to mmap64, and both are defined here. */

#include "hooks/mappings.h"

#include "base/fork.h"
#include "hooks/heap/block_table.h"
#include "hooks/heap/give_way.h"
#include "hooks/next.h"
#include "hooks/reserves.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

guarded_holdings mapping_totals;
static ranges mapped, opened;
static _Atomic uint64_t first_number_since_sample;
static _Atomic bool is_incomplete; /* unlike a lost count, this outlasts the loop */
static _Atomic int64_t reserved_addresses;
static THREAD_LOCAL int64_t bytes_mapped_here;

/* Addresses are no memory. A page stands for the kernel's record of them, so that it is still a
 * leak to reserve more again and again. */
static void observe(const range *range, int sign) {
    int64_t size = (int64_t)(range->end - range->start);
    if (range->is_reservation) {
        reserved_addresses += sign * size;
        size = size < getpagesize() ? size : getpagesize();
    }
    if (!range->is_overlooked) {
        holdings_count(&mapping_totals.totals, range->origin, (amount){sign * size, sign});
    }
}

static range range_at(const void *address, size_t length) {
    return (range){.start = (uintptr_t)address, .end = (uintptr_t)address + length};
}

static range whole_pages(range range) {
    uintptr_t page = (uintptr_t)getpagesize();
    range.end = range.start < range.end ? (range.end + page - 1) / page * page : range.end;
    return range;
}

static bool strike_out(range pages, uint64_t before) {
    pages = whole_pages(pages);
    return ranges_cut(&mapped, pages.start, pages.end, before, observe) &&
           ranges_cut(&opened, pages.start, pages.end, before, observe);
}

static bool is_the_programs(const void *caller) {
    return !doing_own_work() && !is_allocator_code(caller);
}

range mappings_new_range(const void *address, size_t length, const void *caller) {
    range added = range_at(address, length);
    added.caller = caller;
    added.is_overlooked = !is_the_programs(caller);
    if (!added.is_overlooked) {
        size_t key = origin_key(caller, __builtin_frame_address(0));
        added.origin = holdings_origin(&mapping_totals.totals);
        added.has_origin = !added.origin.stack && LOAD(heap_block_table.is_kept) &&
                           origin_is_wanted(key) && origin_take(address, key, NO_SITE);
    }
    return added;
}

static void note_loss(void) { mapping_totals.totals.lost_count = is_incomplete = true; }

void mappings_record(range gone, uint64_t began, range added) {
    /* A sanitizer maps while it starts up, and nothing there asks whose a page is. */
    if (added.is_overlooked && !LOAD(heap_block_table.is_kept)) {
        return;
    }
    bytes_mapped_here += (int64_t)(added.end - added.start) - (int64_t)(gone.end - gone.start);
    lock_take(&mapping_totals.guard);
    added.number = ranges_next_number++;
    /* The new range replaces whatever was there, by MAP_FIXED or because it has just been unmapped.
     */
    if (!strike_out(gone, began) || !strike_out(added, added.number) ||
        !ranges_add(&mapped, added, observe)) {
        note_loss();
    }
    lock_give(&mapping_totals.guard);
}

range mappings_starting_at(const void *address) {
    lock_take(&mapping_totals.guard);
    const range *found = ranges_from(&mapped, (uintptr_t)address);
    range whole = found && found->start == (uintptr_t)address ? *found : (range){0};
    lock_give(&mapping_totals.guard);
    return whole;
}

static bool is_opened(const void *address) {
    lock_take(&mapping_totals.guard);
    const range *found = ranges_from(&opened, (uintptr_t)address);
    bool is = found && found->start <= (uintptr_t)address;
    lock_give(&mapping_totals.guard);
    return is;
}

static void record_with_reserve(range gone, uint64_t began, range added) {
    mappings_record(gone, began, added);
    if (LOAD(heap_block_table.is_kept) && gone.start < gone.end) {
        reserves_unmap(whole_pages(gone), began);
    }
    if (added.is_anonymous && !added.is_overlooked) {
        reserves_add(added, origin_key(added.caller, __builtin_frame_address(0)));
    }
}

static void *map(void *address, size_t length, int protection, int flags, int fd, off_t offset,
                 const void *caller) {
    uint64_t began = ranges_next_number;
    void *result = next.mmap(address, length, protection, flags, fd, offset);
    if (result == MAP_FAILED && errno == ENOMEM && give_way_to(length)) {
        result = next.mmap(address, length, protection, flags, fd, offset);
    }
    if (result != MAP_FAILED) {
        range added = mappings_new_range(result, length, caller);
        added.is_anonymous = flags & MAP_ANONYMOUS;
        added.is_reservation = protection == PROT_NONE && !added.is_overlooked;
        record_with_reserve(range_at(result, flags & MAP_FIXED ? length : 0), began, added);
    } else if (errno == ENOMEM && is_the_programs(caller)) {
        note_smallest(&mapping_totals.totals.smallest_refused, length);
        /* The level does not show how near the addresses were to running out. */
        mapping_totals.totals.exhausted |=
            protection == PROT_NONE && length <= (uint64_t)reserved_addresses;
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
    uint64_t began = ranges_next_number;
    int result = next.munmap(address, length);
    if (result == 0) {
        range none = {.is_overlooked = !is_the_programs(__builtin_return_address(0))};
        record_with_reserve(range_at(address, length), began, none);
    }
    return result;
}

EXPORT void *mremap(void *address, size_t old_length, size_t length, int flags, ...) {
    enum { KEEPS_OLD_MAPPING = 4 }; /* MREMAP_DONTUNMAP, which older headers lack */
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & (MREMAP_FIXED | KEEPS_OLD_MAPPING) ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    range old = LOAD(heap_block_table.is_kept) || LOAD(reserved_addresses)
                    ? mappings_starting_at(address)
                    : (range){0};
    bool is_closed = old.is_reservation && !is_opened(address);
    uint64_t began = ranges_next_number;
    void *result = (void *)syscall(SYS_mremap, address, old_length, length, flags, target);
    if (result == MAP_FAILED && errno == ENOMEM && length > old_length && flags & MREMAP_MAYMOVE &&
        give_way_to(length - old_length)) {
        result = (void *)syscall(SYS_mremap, address, old_length, length, flags, target);
    }
    if (result != MAP_FAILED) {
        range added = mappings_new_range(result, length, __builtin_return_address(0));
        added.is_anonymous = old.is_anonymous;
        added.is_reservation = is_closed && !added.is_overlooked;
        record_with_reserve(range_at(address, flags & KEEPS_OLD_MAPPING ? 0 : old_length), began,
                            added);
    }
    return result;
}

/* What was open already keeps its origin, so that opening all up to a rising mark adds the rise. */
static bool add_openings(range wanted) {
    bool is_whole = true;
    for (uintptr_t at = wanted.start; at < wanted.end;) {
        const range *above = ranges_from(&opened, at);
        range part = wanted;
        part.start = at;
        part.end = above && above->start < wanted.end ? above->start : wanted.end;
        at = above ? above->end : wanted.end;
        is_whole &= ranges_add(&opened, part, observe);
    }
    return is_whole;
}

static void open_reservation(range wanted) {
    lock_take(&mapping_totals.guard);
    const range *around = ranges_from(&mapped, wanted.start);
    if (around && around->start <= wanted.start && around->is_reservation) {
        /* One that is made and opened in one go, as a stack with a guard is, has one origin. */
        wanted.origin =
            around->number >= first_number_since_sample ? around->origin : wanted.origin;
        wanted.number = ranges_next_number++;
        if (!add_openings(wanted)) {
            note_loss();
        }
    }
    lock_give(&mapping_totals.guard);
}

static void close_reservation(range closed) {
    lock_take(&mapping_totals.guard);
    if (!ranges_cut(&opened, closed.start, closed.end, UINT64_MAX, observe)) {
        note_loss();
    }
    lock_give(&mapping_totals.guard);
}

EXPORT int mprotect(void *address, size_t length, int protection) {
    int result = next.mprotect(address, length, protection);
    if (result == 0 && LOAD(reserved_addresses) && is_the_programs(__builtin_return_address(0))) {
        range changed = whole_pages(range_at(address, length));
        if (protection == PROT_NONE) {
            close_reservation(changed);
        } else {
            changed.origin = holdings_origin(&mapping_totals.totals);
            open_reservation(changed);
        }
    }
    return result;
}

int64_t mappings_bytes_here(void) { return bytes_mapped_here; }

void mappings_note_sample(void) { STORE(first_number_since_sample, LOAD(ranges_next_number)); }

static void each_in(const ranges *set, bool of_anyone, mapping_visitor *visit, void *context) {
    for (const range *each = ranges_from(set, 0); each; each = ranges_from(set, each->end)) {
        /* What the allocator mapped while it started up could not be told apart then. */
        if (of_anyone || !(each->is_overlooked || is_allocator_code(each->caller))) {
            visit(each, holdings_is_current(&mapping_totals.totals, each->origin), context);
        }
    }
}

void mappings_each(mapping_visitor *visit, void *context) {
    each_in(&mapped, false, visit, context);
}

void mappings_each_opening(mapping_visitor *visit, void *context) {
    each_in(&opened, false, visit, context);
}

void mappings_each_of_anyone(mapping_visitor *visit, void *context) {
    each_in(&mapped, true, visit, context);
}

const char *mappings_gap(void) {
    return is_incomplete ? "the record of the program's mappings is incomplete" : NULL;
}

static void forget_the_loop(void) {
    if (lock_reset(&mapping_totals.guard)) {
        mapped = opened = (ranges){0};
        is_incomplete = true;
    }
    holdings_set_loop(&mapping_totals.totals, false);
}
IN_FORKED_CHILD(forget_the_loop);
