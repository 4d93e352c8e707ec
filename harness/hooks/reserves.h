/* Large blocks and anonymous mappings, whose pages the program may go on touching for long after it
 * has acquired them. They are recorded outside loops too. */
#ifndef LEAKLOOP_HOOKS_RESERVES_H
#define LEAKLOOP_HOOKS_RESERVES_H

#include "hooks/ranges.h"

/* More than the buffer of a file, which also fills for thousands of iterations. */
enum { SMALLEST_RESERVE = 256 * 1024 };

/* These three are for any thread, from inside an interposed call. `key` is from origin_key(). A
 * block needs no call when it is freed. */
void reserves_add(range added, size_t key);
void reserves_unmap(range gone, uint64_t began);

static inline void reserves_add_block(const void *block, size_t size, size_t key) {
    if (size >= SMALLEST_RESERVE) {
        uintptr_t start = (uintptr_t)block;
        reserves_add((range){.start = start, .end = start + size, .is_block = true}, key);
    }
}

/* Gives every caller a new allowance of stacks. */
void reserves_renew(void);

/* Those that are live, from the lowest address up, under a lock. */
void reserves_each(void (*visit)(const range *reserve, void *context), void *context);

#endif
