/* The function that CUPTI calls, on whichever thread calls the driver. */
#ifndef LEAKLOOP_METERS_CUDA_CALLBACK_H
#define LEAKLOOP_METERS_CUDA_CALLBACK_H

#include "meters/cuda/nvidia.h"

nv_callback cuda_callback;

/* Call before subscribing, and in a forked child: calls that were in flight will never be heard to
 * end. */
void callback_reset(void);

/* A call is followed to its end if it began while this was set. */
void callback_listen(bool listening);
bool callback_is_idle(void);

/* How many calls of this thread have been heard from start to end. */
uint64_t callback_calls_heard(void);

/* Brackets the meter's own calls, which reach the ledger but are no use of a context. */
void callback_own_calls(bool beginning);

#endif
