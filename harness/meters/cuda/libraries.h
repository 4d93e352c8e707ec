/* The functions of the driver and of CUPTI, looked up at run time. */
#ifndef LEAKLOOP_METERS_CUDA_LIBRARIES_H
#define LEAKLOOP_METERS_CUDA_LIBRARIES_H

#include "base/text.h"

#include <cupti.h>

/* With their version suffixes: the plain names are still exported, and mean the old calls. */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuArray3DGetDescriptor_v2)                                                                   \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxPopCurrent_v2)                                                                          \
    X(cuCtxPushCurrent_v2)                                                                         \
    X(cuCtxSynchronize)                                                                            \
    X(cuDeviceGetCount)                                                                            \
    X(cuDevicePrimaryCtxGetState)                                                                  \
    X(cuDevicePrimaryCtxRelease_v2)                                                                \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuMemAlloc_v2)                                                                               \
    X(cuMemFree_v2)                                                                                \
    X(cuMipmappedArrayGetLevel)                                                                    \
    X(cuPointerGetAttributes)                                                                      \
    X(cuStreamIsCapturing)                                                                         \
    X(cuThreadExchangeStreamCaptureMode)

#define CUPTI_FUNCTIONS(X)                                                                         \
    X(cuptiEnableCallback)                                                                         \
    X(cuptiEnableDomain)                                                                           \
    X(cuptiGetDeviceId)                                                                            \
    X(cuptiSubscribe)                                                                              \
    X(cuptiUnsubscribe)

typedef struct cuda_functions {
#define DECLARE(function) __typeof__ (&(function))(function);
    DRIVER_FUNCTIONS(DECLARE)
    CUPTI_FUNCTIONS(DECLARE)
#undef DECLARE
} cuda_functions;

/* Valid, for good, once cuda_libraries_open() has succeeded. */
extern cuda_functions nvidia;

/* Returns false after saying why, and the cure, in `explanation`. */
bool cuda_libraries_open(void *driver, text *explanation);

#endif
