/* Arithmetic on two tensors, with broadcasting. */
#include "autograd/graph.h"
#include "core/compute.h"
#include "core/shape_rules.h"

#include <engine/ops.h>

/* Takes over `grad`, which has the shape of the output. */
static tensor *unbroadcast(tensor *output, size_t index, tensor *grad) {
    tensor *result = compute_sum_to(grad, input_of(output, index)->shape);
    tensor_release(grad);
    return result;
}

static tensor *add_gradient(tensor *output, size_t index, tensor *grad) {
    float k = index == 0 ? 1 : arguments_of(output).k;
    return unbroadcast(output, index,
                       k == 1 ? tensor_retain(grad) : compute_unary(FORMULA_SCALE, grad, k));
}

static tensor *mul_gradient(tensor *output, size_t index, tensor *grad) {
    tensor *other = input_of(output, 1 - index);
    return unbroadcast(output, index, compute_binary(FORMULA_MUL, grad, other, 1));
}

static tensor *div_gradient(tensor *output, size_t index, tensor *grad) {
    tensor *quotient = compute_binary(FORMULA_DIV, grad, input_of(output, 1), 1);
    if (index == 0) {
        return unbroadcast(output, index, quotient);
    }
    tensor *result = compute_binary(FORMULA_MUL, quotient, output, -1);
    tensor_release(quotient);
    return unbroadcast(output, index, result);
}

static tensor *binary(const char *op, formula f, gradient_rule *rule, tensor *a, tensor *b,
                      float k) {
    tensor_shape shape;
    if (!a || !b || !shape_broadcast(op, a->shape, b->shape, &shape)) {
        return NULL;
    }
    return graph_record(compute_binary(f, a, b, k), rule, (tensor *[]){a, b}, 2,
                        (op_arguments){.k = k});
}

tensor *tensor_add(tensor *a, tensor *b) {
    return binary("add", FORMULA_ADD, add_gradient, a, b, 1);
}

tensor *tensor_sub(tensor *a, tensor *b) {
    return binary("sub", FORMULA_ADD, add_gradient, a, b, -1);
}

tensor *tensor_add_scaled(tensor *a, tensor *b, float k) {
    return binary("add_scaled", FORMULA_ADD, add_gradient, a, b, k);
}

tensor *tensor_mul(tensor *a, tensor *b) {
    return binary("mul", FORMULA_MUL, mul_gradient, a, b, 1);
}

tensor *tensor_div(tensor *a, tensor *b) {
    return binary("div", FORMULA_DIV, div_gradient, a, b, 1);
}
