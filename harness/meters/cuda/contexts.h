/* The program's contexts, which the loop's thread borrows between iterations and never creates. */
#ifndef LEAKLOOP_METERS_CUDA_CONTEXTS_H
#define LEAKLOOP_METERS_CUDA_CONTEXTS_H

#include "meters/cuda/libraries.h"

/* These three are for CUPTI's callback. A call that begins a capture or may destroy a context waits
 * at its entry until no context is borrowed. */
void contexts_call_enter(const CUpti_CallbackData *call);
void contexts_call_exit(const CUpti_CallbackData *call);
void contexts_note_end(CUcontext context);

/* Waits for the work of each context that was used since the last time, unless a stream is being
 * captured. */
void contexts_synchronize(void);

/* Runs `work` with some context current. Returns false if there is none to be had just now. */
bool contexts_borrow(void (*work)(void *argument), void *argument);

/* For when no callback can run. */
void contexts_forget(void);

#endif
