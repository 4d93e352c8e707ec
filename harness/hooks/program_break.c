/* What the program takes with sbrk() or brk() counts as a mapping. */
#include "hooks/heap/give_way.h"
#include "hooks/mappings.h"

#include <unistd.h>

/* glibc's own name for it, which needs no look-up. An allocator may call it while it starts up. */
extern void *libc_sbrk(intptr_t increment) __asm__("__sbrk");

static void *move_break(intptr_t increment, const void *caller) {
    uint64_t began = ranges_next_number;
    char *before = libc_sbrk(increment);
    if (before == (void *)-1 && increment > 0 && give_way_to((size_t)increment)) {
        before = libc_sbrk(increment);
    }
    if (before != (void *)-1 && increment > 0) {
        mappings_record((range){0}, began, mappings_new_range(before, (size_t)increment, caller));
    } else if (before != (void *)-1 && increment < 0) {
        range gone = {.start = (uintptr_t)(before + increment), .end = (uintptr_t)before};
        mappings_record(gone, began, (range){0});
    }
    return before;
}

EXPORT void *sbrk(intptr_t increment) { return move_break(increment, __builtin_return_address(0)); }

EXPORT int brk(void *address) {
    intptr_t increment = (intptr_t)address - (intptr_t)libc_sbrk(0);
    return move_break(increment, __builtin_return_address(0)) == (void *)-1 ? -1 : 0;
}
