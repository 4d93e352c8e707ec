/* The stand-in driver's memory. */
#include "stand_in.h"

#include <pthread.h>
#include <sched.h>

enum { MAX_BLOCKS = 1 << 17, SLOT_SHIFT = 28, ON_HOST = -1 };

typedef struct block {
    size_t size; /* 0 when vacant */
    CUdevice device;
    CUDA_ARRAY3D_DESCRIPTOR shape;
    size_t next_vacant;
} block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static block blocks[MAX_BLOCKS];
static size_t slots_used = 1, first_vacant;
static _Atomic size_t bytes_taken; /* on all devices together */
static CUmemGenericAllocationHandle last_mapped;

static block *block_at(uint64_t name) { return &blocks[(name >> SLOT_SHIFT) % MAX_BLOCKS]; }

/* `name` is any of the driver's 64-bit types. The latest to be freed is the first to be reused. */
static CUresult take(void *name, block wanted) {
    if (stand_in.refuses_allocations || bytes_taken + wanted.size > stand_in_memory()) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    pthread_mutex_lock(&lock);
    size_t slot = first_vacant ? first_vacant : slots_used++;
    first_vacant = blocks[slot].next_vacant;
    blocks[slot] = wanted;
    bytes_taken += wanted.size;
    pthread_mutex_unlock(&lock);
    stand_in.allocations++;
    memcpy(name, &(uint64_t){slot << SLOT_SHIFT}, sizeof(uint64_t));
    return CUDA_SUCCESS;
}

static CUresult take_on(CUdevice device, void *name, size_t size) {
    return take(name, (block){.size = size, .device = device});
}

static CUresult take_here(void *name, size_t size) {
    stand_in_conflict_with_capture(true);
    return stand_in_context() ? take_on(stand_in_device(), name, size) : CUDA_ERROR_INVALID_CONTEXT;
}

static CUdevice device_of(const void *stream_or_pool) {
    uintptr_t number = (uintptr_t)stream_or_pool;
    return number >= STAND_IN_FIRST_STREAM ? (CUdevice)(number - STAND_IN_FIRST_STREAM)
                                           : stand_in_device();
}

static CUresult give_back(uint64_t name) {
    stand_in.frees++;
    if (stand_in.refuses_frees) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    pthread_mutex_lock(&lock);
    bytes_taken -= block_at(name)->size;
    *block_at(name) = (block){.next_vacant = first_vacant};
    first_vacant = name >> SLOT_SHIFT;
    pthread_mutex_unlock(&lock);
    if (stand_in.yields_after_frees) {
        sched_yield();
    }
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    TRACED(cuMemAlloc_v2, take_here(dptr, bytesize), dptr, bytesize);
}

CUresult cuMemAllocPitch(CUdeviceptr *dptr, size_t *pPitch, size_t width, size_t height,
                         unsigned element) {
    *pPitch = (width + STAND_IN_PITCH - 1) / STAND_IN_PITCH * STAND_IN_PITCH;
    TRACED(cuMemAllocPitch_v2, take_here(dptr, *pPitch * height), dptr, pPitch, width, height,
           element);
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned flags) {
    TRACED(cuMemAllocManaged, take_here(dptr, bytesize), dptr, bytesize, flags);
}

CUresult cuMemFree(CUdeviceptr dptr) { TRACED(cuMemFree_v2, give_back(dptr), dptr); }

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream) {
    TRACED(cuMemAllocAsync, take_on(device_of(hStream), dptr, bytesize), dptr, bytesize, hStream);
}

CUresult cuMemAllocAsync_ptsz(CUdeviceptr *dptr, size_t bytesize, CUstream hStream) {
    TRACED(cuMemAllocAsync_ptsz, take_on(device_of(hStream), dptr, bytesize), dptr, bytesize,
           hStream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool,
                                 CUstream hStream) {
    TRACED(cuMemAllocFromPoolAsync, take_on(device_of(pool), dptr, bytesize), dptr, bytesize, pool,
           hStream);
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream) {
    TRACED(cuMemFreeAsync, give_back(dptr), dptr, hStream);
}

CUresult cuMemFreeAsync_ptsz(CUdeviceptr dptr, CUstream hStream) {
    TRACED(cuMemFreeAsync_ptsz, give_back(dptr), dptr, hStream);
}

/* The graph has one node, which allocates 1,000 bytes at the address that the graph stands for. */
static CUresult launch(CUgraphExec graph) {
    CUdeviceptr address = 0;
    CUresult result = take_on(stand_in_device(), &address, 1000);
    return address == (uintptr_t)graph ? result : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
    TRACED(cuGraphLaunch, launch(hGraphExec), hGraphExec, hStream);
}

CUresult cuMemAllocHost(void **pp, size_t bytesize) {
    TRACED(cuMemAllocHost_v2, take_on(ON_HOST, pp, bytesize), pp, bytesize);
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags) {
    TRACED(cuMemHostAlloc, take_on(ON_HOST, pp, bytesize), pp, bytesize, Flags);
}

CUresult cuMemFreeHost(void *p) { TRACED(cuMemFreeHost, give_back((uintptr_t)p), p); }

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned Flags) {
    TRACED(cuMemHostRegister_v2, CUDA_SUCCESS, p, bytesize, Flags);
}

CUresult cuMemHostUnregister(void *p) { TRACED(cuMemHostUnregister, CUDA_SUCCESS, p); }

static CUresult describe(unsigned count, const CUpointer_attribute *attributes, void **data,
                         CUdeviceptr address) {
    pthread_mutex_lock(&lock);
    block found = *block_at(address);
    pthread_mutex_unlock(&lock);
    for (unsigned i = 0; found.size > 0 && i < count; i++) {
        if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE) {
            *(size_t *)data[i] = found.size;
        } else if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) {
            *(unsigned *)data[i] =
                found.device == ON_HOST ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
        } else if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) {
            *(int *)data[i] = found.device == ON_HOST ? 0 : found.device;
        }
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr ptr) {
    TRACED(cuPointerGetAttributes, describe(count, attributes, data, ptr), count, attributes, data,
           ptr);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags) {
    TRACED(cuMemCreate, take_on(prop->location.id, handle, size), handle, size, prop, flags);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    TRACED(cuMemRelease, CUDA_SUCCESS, handle);
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
    last_mapped = handle;
    TRACED(cuMemMap, CUDA_SUCCESS, ptr, size, offset, handle, flags);
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size) { TRACED(cuMemUnmap, CUDA_SUCCESS, ptr, size); }

/* `addr` must lie in the latest mapping. */
CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *addr) {
    TRACED(cuMemRetainAllocationHandle, (*handle = last_mapped, CUDA_SUCCESS), handle, addr);
}

static CUresult take_array(void *name, CUDA_ARRAY3D_DESCRIPTOR shape) {
    return take(name, (block){.size = 1, .shape = shape});
}

CUresult cuArrayCreate(CUarray *pHandle, const CUDA_ARRAY_DESCRIPTOR *flat) {
    CUDA_ARRAY3D_DESCRIPTOR shape = {flat->Width,  flat->Height,      0,
                                     flat->Format, flat->NumChannels, 0};
    TRACED(cuArrayCreate_v2, take_array(pHandle, shape), pHandle, flat);
}

CUresult cuArray3DCreate(CUarray *pHandle, const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    TRACED(cuArray3DCreate_v2, take_array(pHandle, *shape), pHandle, shape);
}

CUresult cuArray3DGetDescriptor(CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray hArray) {
    *shape = block_at((uintptr_t)hArray)->shape;
    shape->Width >>= (uintptr_t)hArray % STAND_IN_LEVELS;
    shape->Height >>= (uintptr_t)hArray % STAND_IN_LEVELS;
    TRACED(cuArray3DGetDescriptor_v2, CUDA_SUCCESS, shape, hArray);
}

CUresult cuArrayDestroy(CUarray hArray) {
    TRACED(cuArrayDestroy, give_back((uintptr_t)hArray), hArray);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *pHandle, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                unsigned levels) {
    TRACED(cuMipmappedArrayCreate,
           levels == STAND_IN_LEVELS ? take_array(pHandle, *shape) : CUDA_ERROR_INVALID_VALUE,
           pHandle, shape, levels);
}

CUresult cuMipmappedArrayGetLevel(CUarray *array, CUmipmappedArray mipmap, unsigned level) {
    *array = (CUarray)((uintptr_t)mipmap + level);
    TRACED(cuMipmappedArrayGetLevel,
           level < STAND_IN_LEVELS ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE, array, mipmap, level);
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray mipmap) {
    TRACED(cuMipmappedArrayDestroy, give_back((uintptr_t)mipmap), mipmap);
}
