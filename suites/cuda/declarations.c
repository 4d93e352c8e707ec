/* Compiles only if the meter's own declarations agree with NVIDIA's headers. */
#include "meters/cuda/nvidia.h"

#include <cupti.h>
#include <stddef.h>

#define SAME_CONSTANT(name, value) _Static_assert((name) == (value), #name);
#define SAME_CALL(name, value) _Static_assert(CUPTI_DRIVER_TRACE_CBID_##name == (value), #name);
NV_CONSTANTS(SAME_CONSTANT)
NV_CALLS(SAME_CALL)

#define SAME_FIELD(ours, our_field, theirs, their_field)                                           \
    _Static_assert(offsetof(ours, our_field) == offsetof(theirs, their_field) &&                   \
                       sizeof(((ours *)0)->our_field) == sizeof(((theirs *)0)->their_field),       \
                   #theirs "." #their_field)

/* NOLINTBEGIN(bugprone-sizeof-expression): the widths of pointers are what is compared */
SAME_FIELD(nv_call, site, CUpti_CallbackData, callbackSite);
SAME_FIELD(nv_call, function, CUpti_CallbackData, functionName);
SAME_FIELD(nv_call, parameters, CUpti_CallbackData, functionParams);
SAME_FIELD(nv_call, result, CUpti_CallbackData, functionReturnValue);
SAME_FIELD(nv_call, context, CUpti_CallbackData, context);
_Static_assert(offsetof(CUpti_ResourceData, context) == 0, "a resource starts with its context");

SAME_FIELD(nv_flat_shape, width, CUDA_ARRAY_DESCRIPTOR, Width);
SAME_FIELD(nv_flat_shape, height, CUDA_ARRAY_DESCRIPTOR, Height);
SAME_FIELD(nv_flat_shape, format, CUDA_ARRAY_DESCRIPTOR, Format);
SAME_FIELD(nv_flat_shape, channels, CUDA_ARRAY_DESCRIPTOR, NumChannels);
SAME_FIELD(nv_shape, width, CUDA_ARRAY3D_DESCRIPTOR, Width);
SAME_FIELD(nv_shape, height, CUDA_ARRAY3D_DESCRIPTOR, Height);
SAME_FIELD(nv_shape, depth, CUDA_ARRAY3D_DESCRIPTOR, Depth);
SAME_FIELD(nv_shape, format, CUDA_ARRAY3D_DESCRIPTOR, Format);
SAME_FIELD(nv_shape, channels, CUDA_ARRAY3D_DESCRIPTOR, NumChannels);
SAME_FIELD(nv_shape, flags, CUDA_ARRAY3D_DESCRIPTOR, Flags);
_Static_assert(sizeof(nv_shape) == sizeof(CUDA_ARRAY3D_DESCRIPTOR), "the driver fills one in");
SAME_FIELD(nv_properties, location_type, CUmemAllocationProp, location.type);
SAME_FIELD(nv_properties, location, CUmemAllocationProp, location.id);

#define PARAMETER(ours, function, theirs) SAME_FIELD(nv_parameters, ours, function##_params, theirs)
#define ALLOCATION(function, their_name, their_size)                                               \
    PARAMETER(allocation.name, function, their_name);                                              \
    PARAMETER(allocation.size, function, their_size)

PARAMETER(subject, cuMemFree_v2, dptr);
PARAMETER(subject, cuMemFreeAsync, dptr);
PARAMETER(subject, cuMemFreeAsync_ptsz, dptr);
PARAMETER(subject, cuMemFreeHost, p);
PARAMETER(subject, cuMemHostUnregister, p);
PARAMETER(subject, cuArrayDestroy, hArray);
PARAMETER(subject, cuMipmappedArrayDestroy, hMipmappedArray);
PARAMETER(subject, cuMemRelease, handle);
PARAMETER(subject, cuStreamBeginCapture_v2, hStream);
PARAMETER(subject, cuStreamEndCapture, hStream);
PARAMETER(subject, cuStreamDestroy_v2, hStream);
ALLOCATION(cuMemAlloc_v2, dptr, bytesize);
ALLOCATION(cuMemAllocManaged, dptr, bytesize);
ALLOCATION(cuMemAllocAsync, dptr, bytesize);
ALLOCATION(cuMemAllocAsync_ptsz, dptr, bytesize);
ALLOCATION(cuMemAllocFromPoolAsync, dptr, bytesize);
ALLOCATION(cuMemAllocFromPoolAsync_ptsz, dptr, bytesize);
ALLOCATION(cuMemAllocHost_v2, pp, bytesize);
ALLOCATION(cuMemHostAlloc, pp, bytesize);
ALLOCATION(cuMemCreate, handle, size);
PARAMETER(allocation.properties, cuMemCreate, prop);
PARAMETER(allocation.name, cuMemPoolImportPointer, ptr_out);
PARAMETER(pitched.name, cuMemAllocPitch_v2, dptr);
PARAMETER(pitched.pitch, cuMemAllocPitch_v2, pPitch);
PARAMETER(pitched.height, cuMemAllocPitch_v2, Height);
PARAMETER(array.name, cuArrayCreate_v2, pHandle);
PARAMETER(array.shape, cuArrayCreate_v2, pAllocateArray);
PARAMETER(array.name, cuArray3DCreate_v2, pHandle);
PARAMETER(array.shape, cuArray3DCreate_v2, pAllocateArray);
PARAMETER(array.name, cuMipmappedArrayCreate, pHandle);
PARAMETER(array.shape, cuMipmappedArrayCreate, pMipmappedArrayDesc);
PARAMETER(array.levels, cuMipmappedArrayCreate, numMipmapLevels);
PARAMETER(range.address, cuMemHostRegister_v2, p);
PARAMETER(range.size, cuMemHostRegister_v2, bytesize);
PARAMETER(range.address, cuMemUnmap, ptr);
PARAMETER(range.size, cuMemUnmap, size);
PARAMETER(range.address, cuMemMap, ptr);
PARAMETER(range.size, cuMemMap, size);
PARAMETER(range.handle, cuMemMap, handle);
PARAMETER(retained.handle, cuMemRetainAllocationHandle, handle);
PARAMETER(retained.address, cuMemRetainAllocationHandle, addr);
/* NOLINTEND(bugprone-sizeof-expression) */
