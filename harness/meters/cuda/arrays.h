/* The size of a CUDA array as requested: its elements, without the driver's padding. */
#ifndef LEAKLOOP_METERS_CUDA_ARRAYS_H
#define LEAKLOOP_METERS_CUDA_ARRAYS_H

#include "meters/cuda/libraries.h"

/* 0 for an array whose memory is mapped in from elsewhere. */
int64_t array_size(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned levels);

/* These two ask the driver, and return 0 if it does not say. */
int64_t live_array_size(CUarray array);
int64_t live_mipmap_size(CUmipmappedArray mipmap);

#endif
