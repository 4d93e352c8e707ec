/* Ops that move elements about without changing them. */
#include "autograd/graph.h"
#include "core/compute.h"
#include "core/shape_rules.h"

#include <engine/ops.h>

static tensor *reshape_gradient(tensor *output, size_t index, tensor *grad) {
    return tensor_alias(grad, input_of(output, index)->shape);
}

tensor *tensor_reshape(tensor *x, tensor_shape shape) {
    if (!x || !shape_check("reshape", shape)) {
        return NULL;
    }
    if (shape_count(shape) != shape_count(x->shape)) {
        engine_fail("reshape: %s and %s differ in size", shape_format(x->shape).text,
                    shape_format(shape).text);
        return NULL;
    }
    return graph_record(tensor_alias(x, shape), reshape_gradient, &x, 1, (op_arguments){0});
}

static tensor *narrow_gradient(tensor *output, size_t index, tensor *grad) {
    op_arguments arguments = arguments_of(output);
    tensor *result = tensor_full_on(tensor_device(grad), input_of(output, index)->shape, 0);
    view window = view_from(result, arguments.dim, arguments.offset);
    return keep_if(compute_copy(grad->shape, window, view_whole(grad)), result);
}

tensor *tensor_narrow(tensor *x, size_t dim, size_t start, size_t length) {
    if (!x || !shape_check_dim("narrow", x->shape, dim)) {
        return NULL;
    }
    size_t available = x->shape.dims[dim];
    if (length == 0 || start > available || length > available - start) {
        engine_fail("narrow: cannot take %zu slices from %zu on, out of %zu", length, start,
                    available);
        return NULL;
    }
    tensor *output =
        compute_gather(shape_with_dim(x->shape, dim, length), view_from(x, dim, start));
    return graph_record(output, narrow_gradient, &x, 1,
                        (op_arguments){.dim = dim, .offset = start});
}

static tensor *concat_gradient(tensor *output, size_t index, tensor *grad) {
    size_t dim = arguments_of(output).dim;
    size_t start = 0;
    for (size_t i = 0; i < index; i++) {
        start += input_of(output, i)->shape.dims[dim];
    }
    return compute_gather(input_of(output, index)->shape, view_from(grad, dim, start));
}

tensor *tensor_concat(tensor *const *parts, size_t count, size_t dim) {
    if (count == 0) {
        engine_fail("concat: no tensors to join");
        return NULL;
    }
    size_t length = 0;
    for (size_t i = 0; i < count; i++) {
        if (!parts[i] || !shape_check_joinable("concat", parts[0]->shape, parts[i]->shape, dim)) {
            return NULL;
        }
        length += parts[i]->shape.dims[dim];
    }
    tensor *output =
        tensor_allocate(tensor_device(parts[0]), shape_with_dim(parts[0]->shape, dim, length));
    size_t start = 0;
    for (size_t i = 0; output && i < count; i++) {
        view window = view_from(output, dim, start);
        output = keep_if(compute_copy(parts[i]->shape, window, view_whole(parts[i])), output);
        start += parts[i]->shape.dims[dim];
    }
    return graph_record(output, concat_gradient, parts, count, (op_arguments){.dim = dim});
}
