#include "core/shape_rules.h"

#include <engine/error.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

size_t shape_count(tensor_shape shape) {
    size_t count = 1;
    for (size_t dim = 0; dim < shape.rank; dim++) {
        count *= shape.dims[dim];
    }
    return count;
}

bool shape_equal(tensor_shape a, tensor_shape b) {
    return a.rank == b.rank && memcmp(a.dims, b.dims, a.rank * sizeof a.dims[0]) == 0;
}

shape_text shape_format(tensor_shape shape) {
    shape_text result = {"["};
    size_t used = 1;
    for (size_t dim = 0; dim < shape.rank; dim++) {
        used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%zu",
                                 dim > 0 ? ", " : "", shape.dims[dim]);
    }
    result.text[used] = ']';
    return result;
}

bool shape_check(const char *op, tensor_shape shape) {
    if (shape.rank > MAX_RANK) {
        engine_fail("%s: rank %zu is above the limit of %d", op, shape.rank, MAX_RANK);
        return false;
    }
    size_t room = PTRDIFF_MAX / sizeof(float);
    for (size_t dim = 0; dim < shape.rank; dim++) {
        if (shape.dims[dim] == 0 || shape.dims[dim] > room) {
            engine_fail("%s: shape %s is %s", op, shape_format(shape).text,
                        shape.dims[dim] == 0 ? "empty" : "too large");
            return false;
        }
        room /= shape.dims[dim];
    }
    return true;
}

bool shape_check_dim(const char *op, tensor_shape shape, size_t dim) {
    if (dim >= shape.rank) {
        engine_fail("%s: shape %s has no dimension %zu", op, shape_format(shape).text, dim);
        return false;
    }
    return true;
}

static bool mismatch(const char *op, tensor_shape a, tensor_shape b, const char *complaint) {
    engine_fail("%s: shapes %s and %s %s", op, shape_format(a).text, shape_format(b).text,
                complaint);
    return false;
}

bool shape_check_equal(const char *op, tensor_shape a, tensor_shape b) {
    return shape_equal(a, b) || mismatch(op, a, b, "differ");
}

bool shape_check_joinable(const char *op, tensor_shape a, tensor_shape b, size_t dim) {
    if (!shape_check_dim(op, a, dim)) {
        return false;
    }
    return shape_equal(a, shape_with_dim(b, dim, a.dims[dim])) ||
           mismatch(op, a, b, "cannot be joined");
}

bool shape_broadcast(const char *op, tensor_shape a, tensor_shape b, tensor_shape *result) {
    *result = a.rank >= b.rank ? a : b;
    const tensor_shape *shorter = a.rank >= b.rank ? &b : &a;
    size_t *aligned = result->dims + (result->rank - shorter->rank);
    for (size_t dim = 0; dim < shorter->rank; dim++) {
        size_t length = shorter->dims[dim];
        if (aligned[dim] == 1) {
            aligned[dim] = length;
        } else if (length != 1 && length != aligned[dim]) {
            return mismatch(op, a, b, "do not broadcast");
        }
    }
    return true;
}

tensor_shape shape_with_dim(tensor_shape shape, size_t dim, size_t length) {
    shape.dims[dim] = length;
    return shape;
}

tensor_shape shape_without_dim(tensor_shape shape, size_t dim) {
    shape.rank--;
    memmove(shape.dims + dim, shape.dims + dim + 1, (shape.rank - dim) * sizeof shape.dims[0]);
    return shape;
}
