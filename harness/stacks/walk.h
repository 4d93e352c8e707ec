/* Walks the calling thread's stack from inside any interposed call. It takes no lock, stays on that
 * stack and needs under a kilobyte of it, and reads nothing that could fault. */
#ifndef LEAKLOOP_STACKS_WALK_H
#define LEAKLOOP_STACKS_WALK_H

#include "base/loaded.h"

#include <stddef.h>

/* Gives return addresses, innermost first and without leakloop's own, and returns how many. It ends
 * before the first one in `stop`. */
size_t walk_stack(void **addresses, size_t room, extent stop);

/* What it remembers of the unwind tables may outlive a dlclose, and then gives a wrong stack. */
void walk_forget(void);

#endif
