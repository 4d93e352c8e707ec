/* The few ids and layouts of NVIDIA's driver and CUPTI that the meter needs, so that it builds
 * without the toolkit. They are the same from CUDA 12.1 to 13.2. Where the real headers exist,
 * suites/cuda/declarations.c checks each against them. */
#ifndef LEAKLOOP_METERS_CUDA_NVIDIA_H
#define LEAKLOOP_METERS_CUDA_NVIDIA_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define NV_CONSTANTS(X)                                                                            \
    X(CUDA_SUCCESS, 0)                                                                             \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                 \
    X(CUPTI_SUCCESS, 0)                                                                            \
    X(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED, 39)                                          \
    X(CUPTI_API_ENTER, 0)                                                                          \
    X(CUPTI_CB_DOMAIN_DRIVER_API, 1)                                                               \
    X(CUPTI_CB_DOMAIN_RESOURCE, 3)                                                                 \
    X(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, 2)                                             \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                                           \
    X(CU_STREAM_CAPTURE_STATUS_NONE, 0)                                                            \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                                         \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                                      \
    X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)                                                         \
    X(CU_MEMORYTYPE_HOST, 1)                                                                       \
    X(CU_MEM_LOCATION_TYPE_DEVICE, 1)                                                              \
    X(CU_AD_FORMAT_UNSIGNED_INT16, 0x02)                                                           \
    X(CU_AD_FORMAT_UNSIGNED_INT32, 0x03)                                                           \
    X(CU_AD_FORMAT_SIGNED_INT16, 0x09)                                                             \
    X(CU_AD_FORMAT_SIGNED_INT32, 0x0a)                                                             \
    X(CU_AD_FORMAT_HALF, 0x10)                                                                     \
    X(CU_AD_FORMAT_FLOAT, 0x20)                                                                    \
    X(CU_AD_FORMAT_UNORM_INT16X1, 0xc3)                                                            \
    X(CU_AD_FORMAT_UNORM_INT16X2, 0xc4)                                                            \
    X(CU_AD_FORMAT_UNORM_INT16X4, 0xc5)                                                            \
    X(CU_AD_FORMAT_SNORM_INT16X1, 0xc9)                                                            \
    X(CU_AD_FORMAT_SNORM_INT16X2, 0xca)                                                            \
    X(CU_AD_FORMAT_SNORM_INT16X4, 0xcb)                                                            \
    X(CUDA_ARRAY3D_LAYERED, 0x01)                                                                  \
    X(CUDA_ARRAY3D_CUBEMAP, 0x04)                                                                  \
    X(CUDA_ARRAY3D_SPARSE, 0x40)                                                                   \
    X(CUDA_ARRAY3D_DEFERRED_MAPPING, 0x80)

#define NV_STREAM_LEGACY ((void *)1)
#define NV_STREAM_PER_THREAD ((void *)2)

/* CUPTI's number for each driver call that acquires or frees memory. A `_ptsz` twin, for per-thread
 * default streams, has the same parameters. */
#define NV_CALLS(X)                                                                                \
    X(cuMemFreeHost, 38)                                                                           \
    X(cuMemHostAlloc, 39)                                                                          \
    X(cuArrayDestroy, 89)                                                                          \
    X(cuMemAlloc_v2, 243)                                                                          \
    X(cuMemAllocPitch_v2, 244)                                                                     \
    X(cuMemFree_v2, 245)                                                                           \
    X(cuArrayCreate_v2, 272)                                                                       \
    X(cuArray3DCreate_v2, 274)                                                                     \
    X(cuMemAllocHost_v2, 294)                                                                      \
    X(cuMemHostRegister, 301)                                                                      \
    X(cuMemHostUnregister, 302)                                                                    \
    X(cuMipmappedArrayCreate, 347)                                                                 \
    X(cuMipmappedArrayDestroy, 349)                                                                \
    X(cuMemAllocManaged, 371)                                                                      \
    X(cuMemHostRegister_v2, 379)                                                                   \
    X(cuMemCreate, 549)                                                                            \
    X(cuMemRelease, 550)                                                                           \
    X(cuMemMap, 551)                                                                               \
    X(cuMemUnmap, 552)                                                                             \
    X(cuMemRetainAllocationHandle, 565)                                                            \
    X(cuMemAllocAsync, 598)                                                                        \
    X(cuMemAllocAsync_ptsz, 599)                                                                   \
    X(cuMemFreeAsync, 600)                                                                         \
    X(cuMemFreeAsync_ptsz, 601)                                                                    \
    X(cuMemAllocFromPoolAsync, 611)                                                                \
    X(cuMemAllocFromPoolAsync_ptsz, 612)                                                           \
    X(cuMemPoolImportPointer, 616)

#define NV_DECLARE(name, value) NV_##name = (value),
enum { NV_CONSTANTS(NV_DECLARE) };
enum { NV_CALLS(NV_DECLARE) };
#undef NV_DECLARE

/* What CUPTI says of a call. Its parameters die with the callback, and it has a result only at its
 * exit. */
typedef struct nv_call {
    int site;
    const char *function;
    const void *parameters;
    const int *result;
    const char *kernel;
    void *context;
} nv_call;

/* By its start, which takes in every version of the function. */
static inline bool nv_call_is(const nv_call *call, const char *prefix) {
    return strncmp(call->function, prefix, strlen(prefix)) == 0;
}

typedef struct nv_flat_shape {
    size_t width, height;
    int format;
    unsigned channels;
} nv_flat_shape;

typedef struct nv_shape {
    size_t width, height, depth;
    int format;
    unsigned channels, flags;
} nv_shape;

typedef struct nv_properties {
    int type, handle_types, location_type, location;
} nv_properties;

/* The first parameters of each family of calls. Addresses and handles are all 64 bits wide. */
typedef union nv_parameters {
    uint64_t subject; /* what is freed, or the stream that is captured or destroyed */
    struct {
        const uint64_t *name;
        size_t size;
        const nv_properties *properties; /* of cuMemCreate alone */
    } allocation;
    struct {
        const uint64_t *name;
        const size_t *pitch;
        size_t width, height;
    } pitched;
    struct {
        const uint64_t *name;
        const void *shape;
        unsigned levels; /* of a mipmap alone */
    } array;
    struct {
        uint64_t address;
        size_t size;
        size_t offset; /* these two are cuMemMap's alone */
        uint64_t handle;
    } range;
    struct {
        const uint64_t *handle;
        uint64_t address;
    } retained;
} nv_parameters;

typedef void nv_callback(void *argument, int domain, uint32_t id, const void *data);

/* With their version suffixes: the plain names are still exported, and mean the old calls. */
#define NV_DRIVER_FUNCTIONS(X)                                                                     \
    X(cuArray3DGetDescriptor_v2, nv_shape *shape, uint64_t array)                                  \
    X(cuCtxGetCurrent, void **context)                                                             \
    X(cuCtxPopCurrent_v2, void **context)                                                          \
    X(cuCtxPushCurrent_v2, void *context)                                                          \
    X(cuCtxSynchronize, void)                                                                      \
    X(cuDeviceGetCount, int *count)                                                                \
    X(cuDevicePrimaryCtxGetState, int device, unsigned *flags, int *active)                        \
    X(cuDevicePrimaryCtxRelease_v2, int device)                                                    \
    X(cuDevicePrimaryCtxRetain, void **context, int device)                                        \
    X(cuDeviceTotalMem_v2, size_t *bytes, int device)                                              \
    X(cuDriverGetVersion, int *version)                                                            \
    X(cuMemAlloc_v2, uint64_t *address, size_t size)                                               \
    X(cuMemFree_v2, uint64_t address)                                                              \
    X(cuMipmappedArrayGetLevel, uint64_t *array, uint64_t mipmap, unsigned level)                  \
    X(cuPointerGetAttributes, unsigned count, int *questions, void **answers, uint64_t address)    \
    X(cuStreamIsCapturing, void *stream, int *status)                                              \
    X(cuThreadExchangeStreamCaptureMode, int *mode)

#define NV_CUPTI_FUNCTIONS(X)                                                                      \
    X(cuptiEnableCallback, uint32_t enable, void *subscriber, int domain, uint32_t id)             \
    X(cuptiEnableDomain, uint32_t enable, void *subscriber, int domain)                            \
    X(cuptiGetDeviceId, void *context, uint32_t *device)                                           \
    X(cuptiSubscribe, void **subscriber, nv_callback *callback, void *argument)                    \
    X(cuptiUnsubscribe, void *subscriber)

#endif
