#include "meters/cuda/calls.h"

#include "meters/cuda/arrays.h"
#include "meters/cuda/inquiry.h"
#include "meters/cuda/libraries.h"

static unsigned place_of_context(const nv_call *call) {
    uint32_t device = 0;
    nvidia.cuptiGetDeviceId(call->context, &device);
    return place_of_device(device);
}

/* Without its size, a ring that was filled before the loop would look like growth. */
static cuda_block earlier_block(const nv_call *call, inquiry_kind kind, uint64_t name) {
    cuda_block block = {.place = place_of_context(call)};
    inquire_from_callback(kind, name, call->context, &block);
    return block;
}

static pending_free withdraw(const nv_call *call, name_space space, inquiry_kind kind) {
    cuda_name name = {space, ((const nv_parameters *)call->parameters)->subject};
    if (!name.value) {
        return (pending_free){0};
    }
    pending_free pending = {.is_due = true, .withdrawal = cuda_ledger_withdraw(name)};
    if (!pending.withdrawal.is_known && space != BY_HANDLE) {
        pending.earlier = earlier_block(call, kind, name.value);
    }
    return pending;
}

pending_free memory_call_enter(uint32_t id, const nv_call *call) {
    const nv_parameters *p = call->parameters;
    switch (id) {
    case NV_cuMemFree_v2:
    case NV_cuMemFreeAsync:
    case NV_cuMemFreeAsync_ptsz:
    case NV_cuMemFreeHost:
    case NV_cuMemHostUnregister:
        return withdraw(call, BY_ADDRESS, ABOUT_ADDRESS);
    case NV_cuArrayDestroy:
        return withdraw(call, BY_ARRAY, ABOUT_ARRAY);
    case NV_cuMipmappedArrayDestroy:
        return withdraw(call, BY_ARRAY, ABOUT_MIPMAP);
    case NV_cuMemRelease:
        return withdraw(call, BY_HANDLE, ABOUT_ADDRESS);
    case NV_cuMemUnmap:
        if (cuda_ledger_size_of((cuda_name){BY_MAPPING, p->range.address}) < 0) {
            return (pending_free){.earlier = earlier_block(call, ABOUT_ADDRESS, p->range.address)};
        }
        return (pending_free){.earlier.place = place_of_context(call)};
    default:
        return (pending_free){0};
    }
}

static void add(const nv_call *call, cuda_name name, memory_kind kind, size_t size) {
    bool on_host = kind == MEMORY_PINNED || kind == MEMORY_REGISTERED;
    cuda_block block = {kind, on_host ? HOST_PLACE : place_of_context(call), (int64_t)size,
                        kind == MEMORY_STREAM_ORDERED ? NULL : call->context};
    if (size > 0) {
        cuda_ledger_add(name, block);
    } else if (name.value) {
        cuda_ledger_add_empty(name);
    }
}

static void add_allocation(const nv_call *call, memory_kind kind) {
    const nv_parameters *p = call->parameters;
    add(call, (cuda_name){BY_ADDRESS, *p->allocation.name}, kind, p->allocation.size);
}

static void add_array(const nv_call *call, nv_shape shape, unsigned levels) {
    const nv_parameters *p = call->parameters;
    add(call, (cuda_name){BY_ARRAY, *p->array.name}, MEMORY_ARRAY,
        (size_t)array_size(shape, levels));
}

static nv_shape with_depth(const nv_flat_shape *flat) {
    return (nv_shape){flat->width, flat->height, 0, flat->format, flat->channels, 0};
}

static void add_virtual(const nv_parameters *p) {
    const nv_properties *where = p->allocation.properties;
    unsigned place = where->location_type == NV_CU_MEM_LOCATION_TYPE_DEVICE
                         ? place_of_device((unsigned)where->location)
                         : HOST_PLACE;
    cuda_ledger_add((cuda_name){BY_HANDLE, *p->allocation.name},
                    (cuda_block){MEMORY_VIRTUAL, place, (int64_t)p->allocation.size, NULL});
}

/* Nothing tells the size of an earlier handle, so its mapping stands for it. */
static void unmap(const nv_parameters *p, unsigned place) {
    uint64_t earlier = cuda_ledger_unmap(p->range.address, p->range.size);
    if (earlier > 0) {
        cuda_ledger_release_earlier((cuda_name){BY_MAPPING, p->range.address}, place,
                                    (int64_t)earlier);
    }
}

static void record_success(uint32_t id, const nv_call *call, const pending_free *pending) {
    const nv_parameters *p = call->parameters;
    switch (id) {
    case NV_cuMemAlloc_v2:
        add_allocation(call, MEMORY_PLAIN);
        break;
    case NV_cuMemAllocManaged:
        add_allocation(call, MEMORY_MANAGED);
        break;
    case NV_cuMemAllocAsync:
    case NV_cuMemAllocAsync_ptsz:
    case NV_cuMemAllocFromPoolAsync:
    case NV_cuMemAllocFromPoolAsync_ptsz:
        add_allocation(call, MEMORY_STREAM_ORDERED);
        break;
    case NV_cuMemAllocHost_v2:
    case NV_cuMemHostAlloc:
        add_allocation(call, MEMORY_PINNED);
        break;
    case NV_cuMemAllocPitch_v2:
        add(call, (cuda_name){BY_ADDRESS, *p->pitched.name}, MEMORY_PITCHED,
            *p->pitched.pitch * p->pitched.height);
        break;
    case NV_cuMemHostRegister:
    case NV_cuMemHostRegister_v2:
        add(call, (cuda_name){BY_ADDRESS, p->range.address}, MEMORY_REGISTERED, p->range.size);
        break;
    case NV_cuMemPoolImportPointer:
        cuda_ledger_add_empty((cuda_name){BY_ADDRESS, *p->allocation.name});
        break;
    case NV_cuArrayCreate_v2:
        add_array(call, with_depth(p->array.shape), 1);
        break;
    case NV_cuArray3DCreate_v2:
        add_array(call, *(const nv_shape *)p->array.shape, 1);
        break;
    case NV_cuMipmappedArrayCreate:
        add_array(call, *(const nv_shape *)p->array.shape, p->array.levels);
        break;
    case NV_cuMemCreate:
        add_virtual(p);
        break;
    case NV_cuMemMap:
        cuda_ledger_map(p->range.address, p->range.size, p->range.handle);
        break;
    case NV_cuMemRetainAllocationHandle:
        cuda_ledger_retain(*p->retained.handle, p->retained.address);
        break;
    case NV_cuMemUnmap:
        unmap(p, pending->earlier.place);
        break;
    default:
        break;
    }
}

static bool asks_for_bytes(uint32_t id) {
    return id == NV_cuMemAlloc_v2 || id == NV_cuMemAllocAsync || id == NV_cuMemAllocAsync_ptsz ||
           id == NV_cuMemCreate;
}

void memory_call_exit(uint32_t id, const nv_call *call, const pending_free *pending) {
    bool succeeded = *call->result == NV_CUDA_SUCCESS;
    if (pending->is_due) {
        cuda_ledger_conclude(pending->withdrawal, succeeded);
        if (succeeded && pending->earlier.size > 0) {
            cuda_ledger_release_earlier(pending->withdrawal.name, pending->earlier.place,
                                        pending->earlier.size);
        }
    } else if (succeeded) {
        record_success(id, call, pending);
    } else if (*call->result == NV_CUDA_ERROR_OUT_OF_MEMORY && asks_for_bytes(id)) {
        cuda_ledger_note_refusal(((const nv_parameters *)call->parameters)->allocation.size);
    }
}
