/* The same work on the CPU and on the chosen device gives the same numbers. */
#include "support/assertions.h"
#include "support/model.h"
#include "support/op_cases.h"
#include "support/optimizer_cases.h"
#include "support/owned.h"
#include "support/runner.h"
#include "support/samples.h"

#include <engine/backend.h>
#include <engine/ops.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RESULTS = 1 + MAX_OP_INPUTS };

/* Fills the first of `results` with tensors that last until the end of the test. */
typedef void experiment(const void *subject, tensor *results[MAX_RESULTS]);

static void assert_parity(const char *what, experiment *run, const void *subject, float tolerance) {
    ck_assert_msg(backend_default() != &cpu_backend, "this program needs --device opencl");
    tensor *actual[MAX_RESULTS] = {0};
    tensor *expected[MAX_RESULTS] = {0};
    run(subject, actual);
    backend_set_default(&cpu_backend);
    run(subject, expected);
    for (size_t i = 0; i == 0 || (i < MAX_RESULTS && expected[i]); i++) {
        assert_same_within(what, actual[i], expected[i], tolerance);
    }
}

static tensor *own_sample_of_any_size(tensor_shape shape, unsigned seed) {
    size_t count = shape_count(shape);
    float *values = malloc(count * sizeof *values);
    for (size_t i = 0; values && i < count; i++) {
        /* The second term keeps elements that are a period apart from being equal. */
        values[i] = sample_value(i, seed) + (float)i / (float)count;
    }
    tensor *t = values ? tensor_from_values(shape, values) : NULL;
    free(values);
    return own(requiring_grad(t, true));
}

static void differentiate(const op_case *op, tensor **inputs, tensor *results[MAX_RESULTS]) {
    results[0] = own(op->apply(inputs));
    tensor *weights = own_sample_of_any_size(tensor_shape_of(results[0]), 9);
    assert_ok(tensor_backward(results[0], &(backward_options){.gradient = weights}));
    for (size_t i = 0; i < op->input_count; i++) {
        results[1 + i] = tensor_grad(inputs[i]);
        ck_assert_ptr_nonnull(results[1 + i]);
    }
}

static void run_op(const void *op, tensor *results[MAX_RESULTS]) {
    tensor *inputs[MAX_OP_INPUTS];
    op_case_own_inputs(op, inputs);
    differentiate(op, inputs, results);
}

START_TEST(op_and_its_gradients) { assert_parity(op_cases[_i].name, run_op, &op_cases[_i], 1e-5f); }
END_TEST

/* Beyond one work group, the largest grid, a small block, and each level of a reduction. */
static const struct {
    const char *name;
    tensor_shape shapes[MAX_OP_INPUTS];
} other_shapes[] = {
    {"tanh", {{1, {65}}}},
    {"gelu", {{1, {300007}}}},
    {"mul/broadcast", {{6, {2, 1, 3, 1, 5, 7}}, {6, {1, 11, 3, 13, 1, 7}}}},
    {"sum", {{1, {16}}}},
    {"sum", {{1, {17}}}},
    {"sum", {{1, {257}}}},
    {"mean", {{2, {1009, 1013}}}},
    {"sum_dim", {{3, {7, 300, 11}}}},
    {"sum_dim", {{3, {190, 33, 190}}}},
    {"softmax", {{3, {3, 1000, 5}}}},
    {"concat", {{2, {300, 70}}, {2, {300, 1}}, {2, {300, 129}}}},
    {"matmul", {{2, {193, 67}}, {2, {67, 211}}}},
    {"matmul", {{2, {1, 300}}, {2, {300, 1}}}},
    {"conv1d/strided", {{3, {3, 5, 201}}, {3, {7, 5, 9}}}},
};

static void run_reshaped_op(const void *subject, tensor *results[MAX_RESULTS]) {
    const op_case *op = subject;
    tensor *inputs[MAX_OP_INPUTS];
    for (size_t i = 0; i < op->input_count; i++) {
        inputs[i] = own_sample_of_any_size(op->shapes[i], (unsigned)i);
    }
    differentiate(op, inputs, results);
}

START_TEST(op_on_other_shapes) {
    int index = 0;
    while (index < op_case_count && strcmp(op_cases[index].name, other_shapes[_i].name) != 0) {
        index++;
    }
    ck_assert_int_lt(index, op_case_count);
    op_case op = op_cases[index];
    memcpy(op.shapes, other_shapes[_i].shapes, sizeof op.shapes);
    /* Sums of hundreds of terms are added up in another order. */
    assert_parity(op.name, run_reshaped_op, &op, 1e-4f);
}
END_TEST

static void run_training(const void *c, tensor *results[MAX_RESULTS]) {
    model m = own_model();
    optimizer *o = own_optimizer(optimizer_case_create(c, m.parameters, MODEL_PARAMETERS));
    for (int step = 0; step < 10; step++) {
        assert_ok(isfinite(train_step(&m, o)));
    }
    memcpy(results, m.parameters, sizeof m.parameters);
}

START_TEST(training) {
    assert_parity(optimizer_cases[_i].name, run_training, &optimizer_cases[_i], 1e-4f);
}
END_TEST

static tensor *(*const pointwise_ops[])(tensor *) = {tensor_sqrt,    tensor_exp,   tensor_log,
                                                     tensor_relu,    tensor_tanh,  tensor_gelu,
                                                     tensor_sigmoid, tensor_square};

static void run_on_extremes(const void *index, tensor *results[MAX_RESULTS]) {
    const float values[] = {-INFINITY, -1e30f, -100, -1, 0, 100, 1e30f, INFINITY, NAN};
    tensor *x = own(tensor_from_values(SHAPE(COUNT_OF(values)), values));
    results[0] = own(pointwise_ops[*(const int *)index](x));
}

START_TEST(extreme_values) { assert_parity("extremes", run_on_extremes, &_i, 1e-5f); }
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("parity");
    TCase *tests = add_case(suite, "parity");
    tcase_add_loop_test(tests, op_and_its_gradients, 0, op_case_count);
    tcase_add_loop_test(tests, op_on_other_shapes, 0, (int)COUNT_OF(other_shapes));
    tcase_add_loop_test(tests, training, 0, optimizer_case_count);
    tcase_add_loop_test(tests, extreme_values, 0, (int)COUNT_OF(pointwise_ops));
    return suite;
}
