#include "meters/cuda/arrays.h"

static size_t element_size(const nv_shape *shape) {
    size_t channels = shape->channels;
    switch (shape->format) {
    case NV_CU_AD_FORMAT_UNSIGNED_INT32:
    case NV_CU_AD_FORMAT_SIGNED_INT32:
    case NV_CU_AD_FORMAT_FLOAT:
        return 4 * channels;
    case NV_CU_AD_FORMAT_UNSIGNED_INT16:
    case NV_CU_AD_FORMAT_SIGNED_INT16:
    case NV_CU_AD_FORMAT_HALF:
    case NV_CU_AD_FORMAT_UNORM_INT16X1:
    case NV_CU_AD_FORMAT_UNORM_INT16X2:
    case NV_CU_AD_FORMAT_UNORM_INT16X4:
    case NV_CU_AD_FORMAT_SNORM_INT16X1:
    case NV_CU_AD_FORMAT_SNORM_INT16X2:
    case NV_CU_AD_FORMAT_SNORM_INT16X4:
        return 2 * channels;
    default:
        /* Exact for the 8-bit formats, and an estimate for the compressed and video ones. */
        return channels;
    }
}

static size_t at_least_one(size_t extent) { return extent > 0 ? extent : 1; }

int64_t array_size(nv_shape shape, unsigned levels) {
    if (shape.flags & (NV_CUDA_ARRAY3D_SPARSE | NV_CUDA_ARRAY3D_DEFERRED_MAPPING)) {
        return 0;
    }
    bool depth_is_layers = shape.flags & (NV_CUDA_ARRAY3D_LAYERED | NV_CUDA_ARRAY3D_CUBEMAP);
    size_t elements = 0;
    /* The driver too stops at the level that is down to one element. */
    for (unsigned level = 0; level < at_least_one(levels); level++) {
        elements +=
            at_least_one(shape.width) * at_least_one(shape.height) * at_least_one(shape.depth);
        shape.width /= 2;
        shape.height /= 2;
        shape.depth /= depth_is_layers ? 1 : 2;
        if (shape.width == 0 && shape.height == 0 && (depth_is_layers || shape.depth == 0)) {
            break;
        }
    }
    return (int64_t)(elements * element_size(&shape));
}
