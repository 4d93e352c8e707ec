/* Walks the calling thread's stack from inside any interposed call. */
#ifndef LEAKLOOP_STACKS_WALK_H
#define LEAKLOOP_STACKS_WALK_H

/* For the loop's thread, as own work, before stacks are taken. */
void unwinder_prepare(void);

/* Returns how many return addresses it found, innermost first. */
int unwinder_walk(void **addresses, int room);

/* Unwinding takes more stack than a coroutine or a small thread may have left, so where it can this
 * calls `work` on a stack of its own. A walk from there leads back through the caller. */
void call_with_room(void (*work)(void *context), void *context);

#endif
