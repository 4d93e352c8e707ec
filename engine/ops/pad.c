#include "ops/pad.h"
#include "core/shape_rules.h"

#include <engine/ops.h>
#include <engine/temporaries.h>

static bool check_halo(size_t halo, size_t available) {
    if (halo > available) {
        engine_fail("circular_pad: cannot take a halo of %zu from a length of %zu", halo,
                    available);
        return false;
    }
    return true;
}

tensor *pad_from_neighbours(tensor *previous, tensor *x, tensor *next, size_t dim, size_t before,
                            size_t after) {
    size_t previous_length = tensor_shape_of(previous).dims[dim];
    if (!check_halo(before, previous_length) ||
        !check_halo(after, tensor_shape_of(next).dims[dim])) {
        return NULL;
    }
    temporaries temps = {0};
    tensor *parts[3];
    size_t count = 0;
    if (before > 0) {
        parts[count++] =
            hold(&temps, tensor_narrow(previous, dim, previous_length - before, before));
    }
    parts[count++] = x;
    if (after > 0) {
        parts[count++] = hold(&temps, tensor_narrow(next, dim, 0, after));
    }
    return release_after(&temps, tensor_concat(parts, count, dim));
}

tensor *tensor_circular_pad(tensor *x, size_t dim, size_t before, size_t after) {
    if (!x || !shape_check_dim("circular_pad", tensor_shape_of(x), dim)) {
        return NULL;
    }
    return pad_from_neighbours(x, x, x, dim, before, after);
}
