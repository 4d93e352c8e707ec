#include "support/assertions.h"
#include "support/failing_backend.h"
#include "support/model.h"
#include "support/optimizer_cases.h"
#include "support/owned.h"
#include "support/runner.h"
#include "support/samples.h"
#include "support/torch_reference.h"

#include <engine/ops.h>
#include <engine/temporaries.h>

static void step_towards_sample(optimizer *o, tensor *parameter, unsigned seed) {
    optimizer_zero_grad(o);
    tensor *target = own(sample_constant(tensor_shape_of(parameter), seed));
    assert_ok(tensor_backward(own(tensor_mse_loss(parameter, target)), NULL));
    assert_ok(optimizer_step(o));
}

START_TEST(optimizer_matches_pytorch) {
    const optimizer_case *c = &optimizer_cases[_i];
    tensor *parameter = own(sample_parameter(SHAPE(2, 3), 0));
    optimizer *o = own_optimizer(optimizer_case_create(c, &parameter, 1));
    for (unsigned step = 1; step <= 40; step++) {
        step_towards_sample(o, parameter, step);
    }
    assert_matches_pytorch("optim", c->name, parameter);
}
END_TEST

/* Neither weight decay nor the step count may touch a parameter until it has a gradient. */
START_TEST(a_parameter_without_a_gradient_waits) {
    tensor *early = own(sample_parameter(SHAPE(3), 0));
    tensor *late = own(sample_parameter(SHAPE(3), 0));
    optimizer *o =
        own_optimizer(optimizer_case_create(&optimizer_cases[_i], (tensor *[]){early, late}, 2));
    for (unsigned step = 1; step <= 3; step++) {
        step_towards_sample(o, early, step);
    }
    for (unsigned step = 1; step <= 3; step++) {
        step_towards_sample(o, late, step);
    }
    assert_same(optimizer_cases[_i].name, late, early);
}
END_TEST

START_TEST(a_failed_step_changes_nothing) {
    failing_backend_install();
    const optimizer_case *c = &optimizer_cases[_i];
    tensor *steady = own(sample_parameter(SHAPE(3), 0));
    tensor *troubled = own(sample_parameter(SHAPE(3), 0));
    optimizer *steady_optimizer = own_optimizer(optimizer_case_create(c, &steady, 1));
    optimizer *troubled_optimizer = own_optimizer(optimizer_case_create(c, &troubled, 1));
    step_towards_sample(steady_optimizer, steady, 1);
    step_towards_sample(troubled_optimizer, troubled, 1);

    assert_ok(optimizer_step(steady_optimizer));
    size_t call = 0;
    do {
        failing_backend_fail_call(++call);
    } while (!optimizer_step(troubled_optimizer) && failing_backend_has_failed());
    failing_backend_fail_call(0);
    ck_assert_uint_gt(call, 1);
    assert_same(c->name, troubled, steady);
}
END_TEST

START_TEST(a_network_learns_regression) {
    model m = own_model();
    sgd_options options = {.learning_rate = 0.02, .momentum = 0.9};
    optimizer *sgd = own_optimizer(sgd_create(m.parameters, MODEL_PARAMETERS, options));
    ck_assert_float_gt(train_step(&m, sgd), 0.1f);
    for (int step = 0; step < 500; step++) {
        train_step(&m, sgd);
    }
    ck_assert_float_lt(train_step(&m, sgd), 1e-3f);
}
END_TEST

enum { RING = 6, SIGNALS = 2 * RING };

/* Two pulses on a ring, in every rotation: side by side in class 0, one apart in class 1. No linear
 * model can tell them apart, and only circular padding sees the pairs that straddle the ends. */
static tensor *pulse_pairs(size_t labels[SIGNALS]) {
    float values[SIGNALS][RING] = {{0}};
    for (size_t i = 0; i < SIGNALS; i++) {
        labels[i] = i / RING;
        values[i][i % RING] = 1;
        values[i][(i + 1 + labels[i]) % RING] = 1;
    }
    return tensor_from_values(SHAPE(SIGNALS, 1, RING), (const float *)values);
}

static tensor *classify(tensor *signals, tensor *const *parameters) {
    temporaries temps = {0};
    tensor *padded = hold(&temps, tensor_circular_pad(signals, 2, 1, 1));
    tensor *responses = hold(&temps, tensor_conv1d(padded, parameters[0], 1));
    tensor *features =
        hold(&temps, tensor_relu(hold(&temps, tensor_add(responses, parameters[1]))));
    tensor *pooled = hold(&temps, tensor_mean_dim(features, 2));
    return release_after(&temps, tensor_matmul(pooled, parameters[2]));
}

START_TEST(a_convolutional_network_learns_to_classify) {
    size_t labels[SIGNALS];
    tensor *signals = own(pulse_pairs(labels));
    tensor *parameters[] = {own(sample_parameter(SHAPE(8, 1, 3), 1)),
                            own(sample_parameter(SHAPE(8, 1), 2)),
                            own(sample_parameter(SHAPE(8, 2), 3))};
    adam_options options = adam_defaults();
    options.learning_rate = 0.05;
    optimizer *adam = own_optimizer(adam_create(parameters, 3, options));
    tensor **loss = own_variable(tensor_full(SCALAR_SHAPE, 0));
    for (int step = 0; step < 200; step++) {
        tensor *logits = classify(signals, parameters);
        assert_ok(replace(loss, tensor_cross_entropy(logits, labels, SIGNALS)));
        tensor_release(logits);
        optimizer_zero_grad(adam);
        assert_ok(tensor_backward(*loss, NULL) && optimizer_step(adam));
    }
    /* One wrong signal alone would put the mean above log(2) / 12. */
    ck_assert_float_lt(scalar_value(*loss), 0.01f);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("optimizers");
    TCase *rules = add_case(suite, "rules");
    tcase_add_loop_test(rules, optimizer_matches_pytorch, 0, optimizer_case_count);
    tcase_add_loop_test(rules, a_parameter_without_a_gradient_waits, 0, optimizer_case_count);
    tcase_add_loop_test(rules, a_failed_step_changes_nothing, 0, optimizer_case_count);

    TCase *learning = add_case(suite, "learning");
    tcase_add_test(learning, a_network_learns_regression);
    tcase_add_test(learning, a_convolutional_network_learns_to_classify);
    return suite;
}
