/* Short stacks for the first few blocks from each caller, taken before anything is suspected. What
 * holds a leak is usually one of a kind, so this names it, and a busy caller soon costs nothing. */
#ifndef LEAKLOOP_HOOKS_HEAP_ORIGINS_H
#define LEAKLOOP_HOOKS_HEAP_ORIGINS_H

#include "base/amount.h"
#include "base/own_work.h"

#include <stddef.h>

/* Twelve calls reach the program's own code through an unoptimized C++ container. */
enum { ORIGIN_KEYS = 1 << 14, ORIGINS_PER_KEY = 16, ORIGIN_DEPTH = 12 };

enum { NO_SITE = UINT16_MAX };

extern HIDDEN _Atomic unsigned char origins_taken[ORIGIN_KEYS];

ALWAYS_INLINE size_t origin_key(const void *return_address, const void *frame) {
    return ((uintptr_t)return_address + (uintptr_t)frame * 9) % ORIGIN_KEYS;
}

ALWAYS_INLINE bool origin_is_wanted(size_t key) {
    return LOAD(origins_taken[key]) < ORIGINS_PER_KEY;
}

/* For any thread, from inside an interposed call. `site` is the running loop's for this caller, or
 * NO_SITE. Returns whether it kept a stack. */
bool origin_take(const void *block, size_t key, unsigned site);

/* The rest is for the loop's thread. */

/* For an interpreter, at load. Until it opens a library, its stacks would show only itself. */
void origins_wait_for_library(void);

/* What an interpreter allocates is named by its objects, and needs no stack of its own. */
void origins_pass_over(const void *in_interpreter);

/* Gives every caller a new allowance, when a loop begins or ends. */
void origins_renew(void);

/* Each gives return addresses, innermost first, and returns how many: 0 if it does not know. */

/* Ask only about a block for which origin_take() succeeded. Only the newest are remembered. */
size_t origin_of_block(uintptr_t block, void *addresses[ORIGIN_DEPTH]);

/* The stack that all blocks seen at a site of this loop have had. */
size_t origin_of_site(unsigned site, void *addresses[ORIGIN_DEPTH]);

#endif
