/* Functions of one tensor, element by element. */
#include "autograd/graph.h"
#include "core/compute.h"

#include <engine/ops.h>

/* Every derivative here is one kernel on the incoming gradient and either the input or the output,
 * so the op stores that kernel and two rules serve them all. */
static tensor *gradient_from_input(tensor *output, size_t index, tensor *grad) {
    op_arguments arguments = arguments_of(output);
    return compute_binary(arguments.derivative, grad, input_of(output, index), arguments.k);
}

static tensor *gradient_from_output(tensor *output, size_t index, tensor *grad) {
    (void)index;
    op_arguments arguments = arguments_of(output);
    return compute_binary(arguments.derivative, grad, output, arguments.k);
}

static tensor *record(tensor *output, tensor *x, gradient_rule *rule, formula derivative, float k) {
    return graph_record(output, rule, &x, 1, (op_arguments){.derivative = derivative, .k = k});
}

tensor *tensor_scale(tensor *x, float k) {
    return record(compute_unary(FORMULA_SCALE, x, k), x, gradient_from_input, FORMULA_SCALE, k);
}

tensor *tensor_shift(tensor *x, float k) {
    return record(compute_unary(FORMULA_SHIFT, x, k), x, gradient_from_input, FORMULA_COPY, 1);
}

tensor *tensor_square(tensor *x) {
    return record(compute_binary(FORMULA_MUL, x, x, 1), x, gradient_from_input, FORMULA_MUL, 2);
}

tensor *tensor_sqrt(tensor *x) {
    return record(compute_unary(FORMULA_SQRT, x, 0), x, gradient_from_output, FORMULA_DIV, 0.5f);
}

tensor *tensor_exp(tensor *x) {
    return record(compute_unary(FORMULA_EXP, x, 0), x, gradient_from_output, FORMULA_MUL, 1);
}

tensor *tensor_log(tensor *x) {
    return record(compute_unary(FORMULA_LOG, x, 0), x, gradient_from_input, FORMULA_DIV, 1);
}

tensor *tensor_relu(tensor *x) {
    return record(compute_unary(FORMULA_RELU, x, 0), x, gradient_from_input, FORMULA_MASK, 1);
}

tensor *tensor_sigmoid(tensor *x) {
    return record(compute_unary(FORMULA_SIGMOID, x, 0), x, gradient_from_output,
                  FORMULA_SIGMOID_GRAD, 1);
}

tensor *tensor_tanh(tensor *x) {
    return record(compute_unary(FORMULA_TANH, x, 0), x, gradient_from_output, FORMULA_TANH_GRAD, 1);
}

tensor *tensor_gelu(tensor *x) {
    return record(compute_unary(FORMULA_GELU, x, 0), x, gradient_from_input, FORMULA_GELU_GRAD, 1);
}
