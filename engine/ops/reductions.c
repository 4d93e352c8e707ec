#include "autograd/graph.h"
#include "core/compute.h"
#include "core/shape_rules.h"

#include <engine/ops.h>
#include <engine/temporaries.h>

/* Gives every element of the input k times the gradient of the value that it went into. */
static tensor *spread(tensor *output, tensor *grad) {
    tensor_shape shape = input_of(output, 0)->shape;
    tensor *share = compute_unary(FORMULA_SCALE, grad, arguments_of(output).k);
    tensor *result = compute_gather(shape, view_broadcast(share, shape));
    tensor_release(share);
    return result;
}

static tensor *all_gradient(tensor *output, size_t index, tensor *grad) {
    (void)index;
    return spread(output, grad);
}

static tensor *dim_gradient(tensor *output, size_t index, tensor *grad) {
    tensor_shape kept = shape_with_dim(input_of(output, index)->shape, arguments_of(output).dim, 1);
    temporaries temps = {0};
    return release_after(&temps, spread(output, hold(&temps, tensor_alias(grad, kept))));
}

static float weight_of_each(reduction r, size_t count) {
    return r == REDUCE_MEAN ? 1 / (float)count : 1;
}

static tensor *reduce_all(reduction r, tensor *x) {
    if (!x) {
        return NULL;
    }
    return graph_record(compute_reduce_all(r, x), all_gradient, &x, 1,
                        (op_arguments){.k = weight_of_each(r, shape_count(x->shape))});
}

static tensor *reduce_dim(const char *op, reduction r, tensor *x, size_t dim) {
    if (!x || !shape_check_dim(op, x->shape, dim)) {
        return NULL;
    }
    tensor *output = compute_reduce(r, x, dim);
    if (output) {
        output->shape = shape_without_dim(x->shape, dim);
    }
    return graph_record(output, dim_gradient, &x, 1,
                        (op_arguments){.k = weight_of_each(r, x->shape.dims[dim]), .dim = dim});
}

tensor *tensor_sum(tensor *x) { return reduce_all(REDUCE_SUM, x); }

tensor *tensor_mean(tensor *x) { return reduce_all(REDUCE_MEAN, x); }

tensor *tensor_sum_dim(tensor *x, size_t dim) { return reduce_dim("sum_dim", REDUCE_SUM, x, dim); }

tensor *tensor_mean_dim(tensor *x, size_t dim) {
    return reduce_dim("mean_dim", REDUCE_MEAN, x, dim);
}
