/* OpenCL as it lies behind leakloop's layer. */
#ifndef LEAKLOOP_METERS_OPENCL_DRIVER_H
#define LEAKLOOP_METERS_OPENCL_DRIVER_H

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

/* NULL until the loader has started the layer, which it does at the program's first call. */
extern const cl_icd_dispatch *_Atomic opencl_driver;

#endif
