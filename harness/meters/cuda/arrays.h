#ifndef LEAKLOOP_METERS_CUDA_ARRAYS_H
#define LEAKLOOP_METERS_CUDA_ARRAYS_H

#include "meters/cuda/nvidia.h"

/* The size of a CUDA array as requested: its elements, without the driver's padding. 0 for one
 * whose memory is mapped in from elsewhere. */
int64_t array_size(nv_shape shape, unsigned levels);

#endif
