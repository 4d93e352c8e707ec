/* Stacks for the blocks that make up the heap's peak, while that is watched. A large block gets
 * one, and smaller ones get one for each quantum of bytes, which then stands for them all. */
#ifndef LEAKLOOP_HOOKS_HEAP_PEAK_H
#define LEAKLOOP_HOOKS_HEAP_PEAK_H

#include "base/own_work.h"
#include "stacks/peak_by_stack.h"

extern HIDDEN peak_by_stack heap_peak_by_stack;

/* For any thread, from inside an interposed call. */
void peak_note_birth(const void *block, size_t size);
void peak_note_death(const void *block);

/* For the loop's thread: when a loop begins, with its limit or 0, and when watching begins again
 * after blocks may have died unseen. */
void peak_start(uint64_t limit);
void peak_resume(void);

#endif
