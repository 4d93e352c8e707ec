#include "meters/cuda/calls.h"

#include "meters/cuda/arrays.h"

#define ID(function) CUPTI_DRIVER_TRACE_CBID_##function
#define PARAMETERS(function) ((const function##_params *)call->functionParams)

/* The `_ptsz` twin of a call, for per-thread default streams, has the same parameters. */

static cuda_name at_address(uint64_t address) { return (cuda_name){BY_ADDRESS, address}; }

static cuda_name of_array(const void *array) { return (cuda_name){BY_ARRAY, (uintptr_t)array}; }

static unsigned place_of_context(const CUpti_CallbackData *call) {
    uint32_t device = 0;
    nvidia.cuptiGetDeviceId(call->context, &device);
    return place_of_device(device);
}

/* The size is 0, and the place that of the context, if the driver does not know the address. */
static cuda_block ask_about(CUdeviceptr address, const CUpti_CallbackData *call) {
    CUpointer_attribute questions[] = {CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                                       CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                       CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    size_t size = 0;
    unsigned type = 0;
    int device = -1;
    void *answers[] = {&size, &type, &device};
    if (nvidia.cuPointerGetAttributes(sizeof questions / sizeof *questions, questions, answers,
                                      address) != CUDA_SUCCESS ||
        type == 0) {
        return (cuda_block){.place = place_of_context(call)};
    }
    bool on_host = type == CU_MEMORYTYPE_HOST || device < 0;
    return (cuda_block){.place = on_host ? HOST_PLACE : place_of_device((unsigned)device),
                        .size = (int64_t)size};
}

static bool find_freed_name(CUpti_CallbackId id, const CUpti_CallbackData *call, cuda_name *name) {
    switch (id) {
    case ID(cuMemFree_v2):
        *name = at_address(PARAMETERS(cuMemFree_v2)->dptr);
        break;
    case ID(cuMemFreeAsync):
    case ID(cuMemFreeAsync_ptsz):
        *name = at_address(PARAMETERS(cuMemFreeAsync)->dptr);
        break;
    case ID(cuMemFreeHost):
        *name = at_address((uintptr_t)PARAMETERS(cuMemFreeHost)->p);
        break;
    case ID(cuMemHostUnregister):
        *name = at_address((uintptr_t)PARAMETERS(cuMemHostUnregister)->p);
        break;
    case ID(cuArrayDestroy):
        *name = of_array(PARAMETERS(cuArrayDestroy)->hArray);
        break;
    case ID(cuMipmappedArrayDestroy):
        *name = of_array(PARAMETERS(cuMipmappedArrayDestroy)->hMipmappedArray);
        break;
    case ID(cuMemRelease):
        *name = (cuda_name){BY_HANDLE, PARAMETERS(cuMemRelease)->handle};
        break;
    default:
        return false;
    }
    return name->value != 0;
}

pending_free memory_call_enter(CUpti_CallbackId id, const CUpti_CallbackData *call) {
    pending_free pending = {0};
    cuda_name name;
    if (id == ID(cuMemUnmap)) {
        pending.earlier = ask_about(PARAMETERS(cuMemUnmap)->ptr, call);
    }
    if (!find_freed_name(id, call, &name)) {
        return pending;
    }
    pending.is_due = true;
    pending.withdrawal = cuda_ledger_withdraw(name);
    /* Without its size, a ring that was filled before the loop would look like growth. */
    if (!pending.withdrawal.is_known && name.space == BY_ADDRESS) {
        pending.earlier = ask_about(name.value, call);
    } else if (!pending.withdrawal.is_known && name.space == BY_ARRAY) {
        pending.earlier.place = place_of_context(call);
        pending.earlier.size = id == ID(cuArrayDestroy)
                                   ? live_array_size((CUarray)name.value)
                                   : live_mipmap_size((CUmipmappedArray)name.value);
    }
    return pending;
}

static void add_to_context(const CUpti_CallbackData *call, cuda_name name, memory_kind kind,
                           size_t size) {
    bool on_host = kind == MEMORY_PINNED || kind == MEMORY_REGISTERED;
    unsigned place = on_host ? HOST_PLACE : place_of_context(call);
    if (size > 0) {
        cuda_ledger_add(name, (cuda_block){kind, place, (int64_t)size, call->context});
    } else if (name.value) {
        cuda_ledger_add_empty(name);
    }
}

/* The stream or the pool decides where it lies, not the current context. */
static void add_stream_ordered(const CUpti_CallbackData *call, CUdeviceptr address, size_t size) {
    if (address) {
        unsigned place = ask_about(address, call).place;
        cuda_ledger_add(at_address(address),
                        (cuda_block){MEMORY_STREAM_ORDERED, place, (int64_t)size, NULL});
    }
}

static void add_virtual(const cuMemCreate_params *created) {
    CUmemLocation location = created->prop->location;
    unsigned place = location.type == CU_MEM_LOCATION_TYPE_DEVICE
                         ? place_of_device((unsigned)location.id)
                         : HOST_PLACE;
    cuda_ledger_add((cuda_name){BY_HANDLE, *created->handle},
                    (cuda_block){MEMORY_VIRTUAL, place, (int64_t)created->size, NULL});
}

static void add_array(const CUpti_CallbackData *call, const void *array,
                      CUDA_ARRAY3D_DESCRIPTOR shape, unsigned levels) {
    add_to_context(call, of_array(array), MEMORY_ARRAY, (size_t)array_size(shape, levels));
}

static void record_array_call(CUpti_CallbackId id, const CUpti_CallbackData *call) {
    if (id == ID(cuArrayCreate_v2)) {
        const CUDA_ARRAY_DESCRIPTOR *flat = PARAMETERS(cuArrayCreate_v2)->pAllocateArray;
        add_array(call, *PARAMETERS(cuArrayCreate_v2)->pHandle,
                  (CUDA_ARRAY3D_DESCRIPTOR){.Width = flat->Width,
                                            .Height = flat->Height,
                                            .Format = flat->Format,
                                            .NumChannels = flat->NumChannels},
                  1);
    } else if (id == ID(cuArray3DCreate_v2)) {
        const cuArray3DCreate_v2_params *p = call->functionParams;
        add_array(call, *p->pHandle, *p->pAllocateArray, 1);
    } else if (id == ID(cuMipmappedArrayCreate)) {
        const cuMipmappedArrayCreate_params *p = call->functionParams;
        add_array(call, *p->pHandle, *p->pMipmappedArrayDesc, p->numMipmapLevels);
    }
}

static void record_virtual_call(CUpti_CallbackId id, const CUpti_CallbackData *call,
                                const pending_free *pending) {
    if (id == ID(cuMemCreate)) {
        add_virtual(call->functionParams);
    } else if (id == ID(cuMemMap)) {
        const cuMemMap_params *p = call->functionParams;
        cuda_ledger_map(p->ptr, p->size, p->handle);
    } else if (id == ID(cuMemRetainAllocationHandle)) {
        const cuMemRetainAllocationHandle_params *p = call->functionParams;
        cuda_ledger_retain(*p->handle, (uintptr_t)p->addr);
    } else if (id == ID(cuMemUnmap)) {
        const cuMemUnmap_params *p = call->functionParams;
        /* Nothing tells the size of an earlier handle, so its mapping stands for it. */
        uint64_t earlier = cuda_ledger_unmap(p->ptr, p->size);
        if (earlier > 0) {
            cuda_ledger_release_earlier((cuda_name){BY_MAPPING, p->ptr}, pending->earlier.place,
                                        (int64_t)earlier);
        }
    }
}

static void record_pointer_call(CUpti_CallbackId id, const CUpti_CallbackData *call) {
    if (id == ID(cuMemAlloc_v2)) {
        const cuMemAlloc_v2_params *p = call->functionParams;
        add_to_context(call, at_address(*p->dptr), MEMORY_PLAIN, p->bytesize);
    } else if (id == ID(cuMemAllocPitch_v2)) {
        const cuMemAllocPitch_v2_params *p = call->functionParams;
        add_to_context(call, at_address(*p->dptr), MEMORY_PITCHED, *p->pPitch * p->Height);
    } else if (id == ID(cuMemAllocManaged)) {
        const cuMemAllocManaged_params *p = call->functionParams;
        add_to_context(call, at_address(*p->dptr), MEMORY_MANAGED, p->bytesize);
    } else if (id == ID(cuMemAllocAsync) || id == ID(cuMemAllocAsync_ptsz)) {
        const cuMemAllocAsync_params *p = call->functionParams;
        add_stream_ordered(call, *p->dptr, p->bytesize);
    } else if (id == ID(cuMemAllocFromPoolAsync) || id == ID(cuMemAllocFromPoolAsync_ptsz)) {
        const cuMemAllocFromPoolAsync_params *p = call->functionParams;
        add_stream_ordered(call, *p->dptr, p->bytesize);
    } else if (id == ID(cuMemPoolImportPointer)) {
        cuda_ledger_add_empty(at_address(*PARAMETERS(cuMemPoolImportPointer)->ptr_out));
    } else if (id == ID(cuMemAllocHost_v2)) {
        const cuMemAllocHost_v2_params *p = call->functionParams;
        add_to_context(call, at_address((uintptr_t)*p->pp), MEMORY_PINNED, p->bytesize);
    } else if (id == ID(cuMemHostAlloc)) {
        const cuMemHostAlloc_params *p = call->functionParams;
        add_to_context(call, at_address((uintptr_t)*p->pp), MEMORY_PINNED, p->bytesize);
    } else if (id == ID(cuMemHostRegister_v2) || id == ID(cuMemHostRegister)) {
        const cuMemHostRegister_v2_params *p = call->functionParams;
        add_to_context(call, at_address((uintptr_t)p->p), MEMORY_REGISTERED, p->bytesize);
    }
}

void memory_call_exit(CUpti_CallbackId id, const CUpti_CallbackData *call,
                      const pending_free *pending) {
    bool succeeded = *(const CUresult *)call->functionReturnValue == CUDA_SUCCESS;
    if (pending->is_due) {
        cuda_ledger_conclude(pending->withdrawal, succeeded);
        if (succeeded && pending->earlier.size > 0) {
            cuda_ledger_release_earlier(pending->withdrawal.name, pending->earlier.place,
                                        pending->earlier.size);
        }
    } else if (succeeded) {
        record_pointer_call(id, call);
        record_virtual_call(id, call, pending);
        record_array_call(id, call);
    }
}
