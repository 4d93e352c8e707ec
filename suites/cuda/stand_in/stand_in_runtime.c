/* As much of a runtime as the fixtures need, so that their assertions run without a GPU too. */
#include "stand_in.h"

#include <cuda_runtime_api.h>

static cudaError_t translate(CUresult result) { return result ? cudaErrorUnknown : cudaSuccess; }

const char *cudaGetErrorString(cudaError_t error) { return error ? "stand-in error" : "no error"; }

cudaError_t cudaGetDeviceCount(int *count) {
    cuInit(0);
    return translate(cuDeviceGetCount(count));
}

cudaError_t cudaSetDevice(int device) {
    CUcontext context;
    cuDevicePrimaryCtxRetain(&context, device);
    return translate(cuCtxPushCurrent(context));
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    (void)device;
    *value = attribute == cudaDevAttrMemoryPoolsSupported;
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **block, size_t size) {
    return translate(cuMemAlloc((CUdeviceptr *)block, size));
}

cudaError_t cudaFree(void *block) { return translate(cuMemFree((uintptr_t)block)); }

cudaError_t cudaMallocAsync(void **block, size_t size, cudaStream_t stream) {
    return translate(cuMemAllocAsync((CUdeviceptr *)block, size, stream));
}

cudaError_t cudaFreeAsync(void *block, cudaStream_t stream) {
    return translate(cuMemFreeAsync((uintptr_t)block, stream));
}

cudaError_t cudaMallocHost(void **block, size_t size) {
    return translate(cuMemHostAlloc(block, size, 0));
}

cudaError_t cudaFreeHost(void *block) { return translate(cuMemFreeHost(block)); }

cudaError_t cudaMemsetAsync(void *block, int value, size_t size, cudaStream_t stream) {
    return translate(cuMemsetD8Async((uintptr_t)block, (unsigned char)value, size, stream));
}
