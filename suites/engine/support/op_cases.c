#include "op_cases.h"
#include "owned.h"
#include "samples.h"

#include <engine/ops.h>
#include <math.h>

/* These take the name once, so that a row cannot name one op and run another. */
#define CALL(op, variant, ...)                                                                     \
    static tensor *call_##op##variant(tensor *const *in) { return tensor_##op(__VA_ARGS__); }
#define OP(op) #op, call_##op
#define OP_VARIANT(op, variant) #op "/" #variant, call_##op##variant

static const size_t labels[] = {2, 0, 3};

CALL(add, , in[0], in[1])
CALL(add, broadcast, in[0], in[1])
CALL(sub, , in[0], in[1])
CALL(sub, broadcast, in[0], in[1])
CALL(mul, , in[0], in[1])
CALL(mul, broadcast, in[0], in[1])
CALL(mul, same_input, in[0], in[0])
CALL(div, , in[0], in[1])
CALL(div, broadcast, in[0], in[1])
CALL(add_scaled, , in[0], in[1], 0.25f)
CALL(scale, , in[0], -1.5f)
CALL(shift, , in[0], 0.75f)
CALL(square, , in[0])
CALL(sqrt, , in[0])
CALL(exp, , in[0])
CALL(log, , in[0])
CALL(relu, , in[0])
CALL(sigmoid, , in[0])
CALL(tanh, , in[0])
CALL(gelu, , in[0])
CALL(softmax, , in[0], 1)
CALL(log_softmax, , in[0], 0)
CALL(sum, , in[0])
CALL(mean, , in[0])
CALL(sum_dim, , in[0], 1)
CALL(mean_dim, , in[0], 2)
CALL(reshape, , in[0], SHAPE(3, 1, 2))
CALL(narrow, , in[0], 1, 1, 2)
CALL(concat, , in, 3, 1)
CALL(circular_pad, , in[0], 2, 2, 1)
CALL(circular_pad, full_wrap, in[0], 0, 2, 2)
CALL(matmul, , in[0], in[1])
CALL(conv1d, , in[0], in[1], 1)
CALL(conv1d, strided, in[0], in[1], 2)
CALL(mse_loss, , in[0], in[1])
CALL(cross_entropy, , in[0], labels, COUNT_OF(labels))

/* SHAPE() is not a constant expression. */
#define DIMS(...)                                                                                  \
    {                                                                                              \
        COUNT_OF(((size_t[]){__VA_ARGS__})), { __VA_ARGS__ }                                       \
    }

const op_case op_cases[] = {
    {OP(add), 2, .shapes = {DIMS(2, 3), DIMS(2, 3)}},
    {OP_VARIANT(add, broadcast), 2, .shapes = {DIMS(2, 1, 3), DIMS(4, 1)}},
    {OP(sub), 2, .shapes = {DIMS(2, 3), DIMS(2, 3)}},
    {OP_VARIANT(sub, broadcast), 2, .shapes = {DIMS(3), DIMS(2, 3)}},
    {OP(mul), 2, .shapes = {DIMS(2, 3), DIMS(2, 3)}},
    {OP_VARIANT(mul, broadcast), 2, .shapes = {DIMS(2, 3), {.rank = 0}}},
    {OP_VARIANT(mul, same_input), 1, .shapes = {DIMS(2, 3)}},
    {OP(div), 2, .shapes = {DIMS(2, 3), DIMS(2, 3)}, .positive = true},
    {OP_VARIANT(div, broadcast), 2, .shapes = {DIMS(1, 3), DIMS(2, 1)}, .positive = true},
    {OP(add_scaled), 2, .shapes = {DIMS(2, 3), DIMS(3)}},
    {OP(scale), 1, .shapes = {DIMS(2, 3)}},
    {OP(shift), 1, .shapes = {DIMS(2, 3)}},
    {OP(square), 1, .shapes = {DIMS(2, 3)}},
    {OP(sqrt), 1, .shapes = {DIMS(2, 3)}, .positive = true},
    {OP(exp), 1, .shapes = {DIMS(2, 3)}},
    {OP(log), 1, .shapes = {DIMS(2, 3)}, .positive = true},
    {OP(relu), 1, .shapes = {DIMS(2, 3)}},
    {OP(sigmoid), 1, .shapes = {DIMS(2, 3)}},
    {OP(tanh), 1, .shapes = {DIMS(2, 3)}},
    {OP(gelu), 1, .shapes = {DIMS(2, 3)}},
    {OP(softmax), 1, .shapes = {DIMS(2, 3, 2)}},
    {OP(log_softmax), 1, .shapes = {DIMS(3, 4)}},
    {OP(sum), 1, .shapes = {DIMS(2, 3)}},
    {OP(mean), 1, .shapes = {DIMS(2, 3)}},
    {OP(sum_dim), 1, .shapes = {DIMS(2, 3, 4)}},
    {OP(mean_dim), 1, .shapes = {DIMS(2, 3, 4)}},
    {OP(reshape), 1, .shapes = {DIMS(2, 3)}},
    {OP(narrow), 1, .shapes = {DIMS(2, 4, 2)}},
    {OP(concat), 3, .shapes = {DIMS(2, 2), DIMS(2, 1), DIMS(2, 3)}},
    {OP(circular_pad), 1, .shapes = {DIMS(1, 2, 4)}},
    {OP_VARIANT(circular_pad, full_wrap), 1, .shapes = {DIMS(2, 3)}},
    {OP(matmul), 2, .shapes = {DIMS(2, 3), DIMS(3, 4)}},
    {OP(conv1d), 2, .shapes = {DIMS(2, 2, 6), DIMS(3, 2, 3)}},
    {OP_VARIANT(conv1d, strided), 2, .shapes = {DIMS(2, 3, 8), DIMS(1, 3, 3)}},
    {OP(mse_loss), 2, .shapes = {DIMS(2, 3), DIMS(2, 3)}},
    {OP(cross_entropy), 1, .shapes = {DIMS(3, 4)}},
};

const int op_case_count = COUNT_OF(op_cases);

tensor *op_case_input(const op_case *op, size_t index) {
    float values[MAX_SAMPLE_SIZE];
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        float value = sample_value(i, (unsigned)index);
        values[i] = op->positive ? fabsf(value) + 0.5f : value;
    }
    return requiring_grad(tensor_from_values(op->shapes[index], values), true);
}

void op_case_own_inputs(const op_case *op, tensor *inputs[MAX_OP_INPUTS]) {
    for (size_t i = 0; i < MAX_OP_INPUTS; i++) {
        inputs[i] = i < op->input_count ? own(op_case_input(op, i)) : NULL;
    }
}
