/* The driver and CUPTI, found at run time and without starting either. For the loop's thread. */
#ifndef LEAKLOOP_METERS_CUDA_LIBRARIES_H
#define LEAKLOOP_METERS_CUDA_LIBRARIES_H

#include "base/text.h"
#include "meters/cuda/nvidia.h"

typedef struct cuda_functions {
#define DECLARE(function, ...) int (*(function))(__VA_ARGS__);
    NV_DRIVER_FUNCTIONS(DECLARE)
    NV_CUPTI_FUNCTIONS(DECLARE)
#undef DECLARE
} cuda_functions;

/* Valid for any thread, and for good, once cuda_libraries_open() has succeeded. */
extern cuda_functions nvidia;

/* Whether the program has initialised the driver. Cheap enough for every sample. */
bool cuda_is_in_use(void);

/* Whether it has a primary context on the device, as any user of the runtime does. */
bool cuda_device_is_in_use(int device);

/* Call once the driver is in use. Returns false after saying why, and the cure. */
bool cuda_libraries_open(text *explanation);

/* One more place to look for CUPTI, such as the folder of a Python package. */
void cuda_offer_folder(const char *folder);

#endif
