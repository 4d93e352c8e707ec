#include "autograd/graph.h"
#include "core/compute.h"
#include "core/shape_rules.h"

#include <engine/ops.h>
#include <engine/temporaries.h>

static tensor *softmax_gradient(tensor *output, size_t index, tensor *grad) {
    (void)index;
    temporaries temps = {0};
    tensor *weighted = hold(&temps, compute_binary(FORMULA_MUL, grad, output, 1));
    tensor *total = hold(&temps, compute_reduce(REDUCE_SUM, weighted, arguments_of(output).dim));
    tensor *centered = hold(&temps, compute_binary(FORMULA_ADD, grad, total, -1));
    return release_after(&temps, compute_binary(FORMULA_MUL, centered, output, 1));
}

tensor *tensor_softmax(tensor *x, size_t dim) {
    if (!x || !shape_check_dim("softmax", x->shape, dim)) {
        return NULL;
    }
    tensor *logarithms = compute_log_softmax(x, dim);
    tensor *output = compute_unary(FORMULA_EXP, logarithms, 0);
    tensor_release(logarithms);
    return graph_record(output, softmax_gradient, &x, 1, (op_arguments){.dim = dim});
}

static tensor *log_softmax_gradient(tensor *output, size_t index, tensor *grad) {
    (void)index;
    temporaries temps = {0};
    tensor *probabilities = hold(&temps, compute_unary(FORMULA_EXP, output, 0));
    tensor *total = hold(&temps, compute_reduce(REDUCE_SUM, grad, arguments_of(output).dim));
    tensor *share = hold(&temps, compute_binary(FORMULA_MUL, probabilities, total, 1));
    return release_after(&temps, compute_binary(FORMULA_ADD, grad, share, -1));
}

tensor *tensor_log_softmax(tensor *x, size_t dim) {
    if (!x || !shape_check_dim("log_softmax", x->shape, dim)) {
        return NULL;
    }
    return graph_record(compute_log_softmax(x, dim), log_softmax_gradient, &x, 1,
                        (op_arguments){.dim = dim});
}
