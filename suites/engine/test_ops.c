#include "support/assertions.h"
#include "support/op_cases.h"
#include "support/owned.h"
#include "support/runner.h"
#include "support/samples.h"
#include "support/torch_reference.h"

#include <engine/ops.h>
#include <math.h>

START_TEST(forward_matches_pytorch) {
    const op_case *op = &op_cases[_i];
    tensor *inputs[MAX_OP_INPUTS];
    op_case_own_inputs(op, inputs);
    assert_matches_pytorch("op", op->name, own(op->apply(inputs)));
}
END_TEST

/* Unequal weights, since a plain sum would hide a gradient that is sent to the wrong element. */
enum { WEIGHT_SEED = 9 };

static double weighted_output(const op_case *op, tensor *const *inputs) {
    tensor *output = op->apply(inputs);
    assert_ok(output);
    float values[MAX_SAMPLE_SIZE];
    size_t count = shape_count(tensor_shape_of(output));
    assert_ok(tensor_read(output, values, count));
    tensor_release(output);
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += (double)values[i] * sample_value(i, WEIGHT_SEED);
    }
    return sum;
}

static float central_difference(const op_case *op, tensor *const *inputs, size_t index,
                                size_t element) {
    const float step = 1e-2f;
    tensor_shape shape = op->shapes[index];
    double sides[2];
    for (int side = 0; side < 2; side++) {
        float values[MAX_SAMPLE_SIZE];
        assert_ok(tensor_read(inputs[index], values, shape_count(shape)));
        values[element] += side == 0 ? step : -step;
        tensor *moved[MAX_OP_INPUTS] = {inputs[0], inputs[1], inputs[2]};
        moved[index] = tensor_from_values(shape, values);
        sides[side] = weighted_output(op, moved);
        tensor_release(moved[index]);
    }
    return (float)((sides[0] - sides[1]) / (2 * step));
}

START_TEST(gradient_matches_finite_differences) {
    const op_case *op = &op_cases[_i];
    tensor *inputs[MAX_OP_INPUTS];
    op_case_own_inputs(op, inputs);
    tensor *output = own(op->apply(inputs));
    tensor *weights = own(sample_constant(tensor_shape_of(output), WEIGHT_SEED));
    assert_ok(tensor_backward(output, &(backward_options){.gradient = weights}));

    for (size_t index = 0; index < op->input_count; index++) {
        float expected[MAX_SAMPLE_SIZE];
        size_t count = shape_count(op->shapes[index]);
        for (size_t element = 0; element < count; element++) {
            expected[element] = central_difference(op, inputs, index, element);
        }
        assert_close(op->name, tensor_grad(inputs[index]), expected, count, 1e-3f);
        ck_assert(shape_equal(tensor_shape_of(tensor_grad(inputs[index])), op->shapes[index]));
    }
}
END_TEST

START_TEST(nothing_is_recorded_under_no_grad) {
    const op_case *op = &op_cases[_i];
    tensor *inputs[MAX_OP_INPUTS];
    op_case_own_inputs(op, inputs);
    no_grad_begin();
    tensor *output = op->apply(inputs);
    no_grad_end();
    ck_assert_msg(!tensor_requires_grad(own(output)), "%s", op->name);
}
END_TEST

START_TEST(null_input_keeps_the_earlier_reason) {
    const op_case *op = &op_cases[_i];
    for (size_t missing = 0; missing < op->input_count; missing++) {
        tensor *inputs[MAX_OP_INPUTS];
        op_case_own_inputs(op, inputs);
        inputs[missing] = NULL;
        engine_fail("earlier");
        ck_assert_ptr_null(op->apply(inputs));
        ck_assert_str_eq(engine_error(), "earlier");
    }
}
END_TEST

START_TEST(cross_entropy_survives_extreme_logits) {
    float values[] = {1000, 1000, -INFINITY};
    tensor *logits = own(requiring_grad(tensor_from_values(SHAPE(1, 3), values), true));
    tensor *loss = own(tensor_cross_entropy(logits, (size_t[]){0}, 1));
    assert_ok(tensor_backward(loss, NULL));
    assert_values(loss, logf(2));
    assert_values(tensor_grad(logits), -0.5f, 0.5f, 0);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("ops");
    TCase *tests = add_case(suite, "ops");
    tcase_add_loop_test(tests, forward_matches_pytorch, 0, op_case_count);
    tcase_add_loop_test(tests, gradient_matches_finite_differences, 0, op_case_count);
    tcase_add_loop_test(tests, nothing_is_recorded_under_no_grad, 0, op_case_count);
    tcase_add_loop_test(tests, null_input_keeps_the_earlier_reason, 0, op_case_count);
    tcase_add_test(tests, cross_entropy_survives_extreme_logits);
    return suite;
}
