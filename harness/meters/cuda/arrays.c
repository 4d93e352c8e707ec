#include "meters/cuda/arrays.h"

static size_t element_size(const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    size_t channels = shape->NumChannels;
    switch (shape->Format) {
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
    case CU_AD_FORMAT_UNORM_INT16X1:
    case CU_AD_FORMAT_UNORM_INT16X2:
    case CU_AD_FORMAT_UNORM_INT16X4:
    case CU_AD_FORMAT_SNORM_INT16X1:
    case CU_AD_FORMAT_SNORM_INT16X2:
    case CU_AD_FORMAT_SNORM_INT16X4:
        return 2 * channels;
    default:
        /* Exact for the 8-bit formats, and an estimate for the compressed and video ones. */
        return channels;
    }
}

static size_t at_least_one(size_t extent) { return extent > 0 ? extent : 1; }

int64_t array_size(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned levels) {
    if (shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) {
        return 0;
    }
    bool depth_is_layers = shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    size_t elements = 0;
    /* The driver too stops at the level that is down to one element. */
    for (unsigned level = 0; level < at_least_one(levels); level++) {
        elements +=
            at_least_one(shape.Width) * at_least_one(shape.Height) * at_least_one(shape.Depth);
        shape.Width /= 2;
        shape.Height /= 2;
        shape.Depth /= depth_is_layers ? 1 : 2;
        if (shape.Width == 0 && shape.Height == 0 && (depth_is_layers || shape.Depth == 0)) {
            break;
        }
    }
    return (int64_t)(elements * element_size(&shape));
}

int64_t live_array_size(CUarray array) {
    CUDA_ARRAY3D_DESCRIPTOR shape;
    return nvidia.cuArray3DGetDescriptor_v2(&shape, array) == CUDA_SUCCESS ? array_size(shape, 1)
                                                                           : 0;
}

int64_t live_mipmap_size(CUmipmappedArray mipmap) {
    int64_t size = 0;
    CUarray array;
    for (unsigned level = 0; nvidia.cuMipmappedArrayGetLevel(&array, mipmap, level) == CUDA_SUCCESS;
         level++) {
        size += live_array_size(array);
    }
    return size;
}
