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
    return context == stand_in_context() ? cudaSuccess : translate(cuCtxPushCurrent(context));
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

cudaError_t cudaHostRegister(void *block, size_t size, unsigned flags) {
    return translate(cuMemHostRegister(block, size, flags));
}

cudaError_t cudaHostUnregister(void *block) { return translate(cuMemHostUnregister(block)); }

cudaError_t cudaMallocManaged(void **block, size_t size, unsigned flags) {
    return translate(cuMemAllocManaged((CUdeviceptr *)block, size, flags));
}

cudaError_t cudaDeviceReset(void) { return translate(cuDevicePrimaryCtxReset(0)); }

cudaError_t cudaDeviceSynchronize(void) { return translate(cuCtxSynchronize()); }

cudaError_t cudaGetLastError(void) { return cudaSuccess; }

cudaError_t cudaEventCreate(cudaEvent_t *event) { return translate(cuEventCreate(event, 0)); }

cudaError_t cudaEventDestroy(cudaEvent_t event) { return translate(cuEventDestroy(event)); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    (void)flags;
    *stream = STAND_IN_ON(0);
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) { return translate(cuStreamDestroy(stream)); }

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    return translate(cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode));
}

/* Only ever called to spoil a capture. */
cudaError_t cudaStreamQuery(cudaStream_t stream) {
    (void)stream;
    stand_in.end_of_capture = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    return cudaErrorStreamCaptureUnsupported;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    CUresult result = cuStreamEndCapture(stream, graph);
    stand_in.end_of_capture = CUDA_SUCCESS;
    return translate(result);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return translate(cuGraphDestroy(graph)); }

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *argument) {
    return translate(cuLaunchHostFunc(stream, function, argument));
}
