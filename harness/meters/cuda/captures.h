/* The streams that are being captured into a graph. Waiting for the device would spoil them. */
#ifndef LEAKLOOP_METERS_CUDA_CAPTURES_H
#define LEAKLOOP_METERS_CUDA_CAPTURES_H

#include "meters/cuda/nvidia.h"

#include <stdbool.h>

/* These two are for CUPTI's callback. */
void captures_call_exit(const nv_call *call);
void captures_drop_context(const void *context);

/* For the loop's thread. It asks the driver about any capture that failed to end. */
bool captures_are_open(void);

/* For when no callback can run. */
void captures_forget(void);

#endif
