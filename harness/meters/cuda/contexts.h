/* The program's contexts, which the loop's thread borrows between iterations and never creates. */
#ifndef LEAKLOOP_METERS_CUDA_CONTEXTS_H
#define LEAKLOOP_METERS_CUDA_CONTEXTS_H

#include "meters/cuda/nvidia.h"

#include <stdbool.h>

/* These three are for CUPTI's callback. A call that begins a capture or may destroy a context waits
 * for a borrowed context to be given back, but only so long: the work that the loop's thread waits
 * for may itself be waiting for this caller. */
void contexts_call_enter(const nv_call *call);
void contexts_call_exit(const nv_call *call);
void contexts_note_end(void *context);

/* Waits for the work of each context that was used since the last time, unless a stream is being
 * captured. */
void contexts_synchronize(void);

/* Runs `work` with some context current. Returns false if there is none to be had just now. */
bool contexts_borrow(void (*work)(void *argument), void *argument);

/* For when no callback can run. */
void contexts_forget(void);

#endif
