#include "gate.h"
#include "support/model.h"
#include "support/owned.h"
#include "support/samples.h"

#include <engine/ops.h>

/* Every batch is the same, so the running value must be that of one batch. */
static void assert_running_value(const metric *errors, tensor *prediction, tensor *target) {
    float expected = scalar_value(own(tensor_mse_loss(prediction, target)));
    ck_assert_float_eq_tol(scalar_value(own(metric_compute(errors))), expected, 0.01f * expected);
}

START_TEST(update_from_a_model) {
    model m = own_model();
    metric *errors = own_metric(metric_create());
    tally work = {0};
    LEAKLOOP_WITH("metric/update/model", &loop_options) {
        tensor *prediction = model_forward(&m);
        count(&work, metric_update(errors, prediction, m.targets));
        tensor_release(prediction);
    }
    assert_all_succeeded(work);
    assert_running_value(errors, own(model_forward(&m)), m.targets);
}
END_TEST

START_TEST(update_from_a_leaf) {
    bool trainable = _i;
    tensor *data = own(tensor_full(SHAPE(8), 2));
    tensor *prediction = trainable ? own(sample_parameter(SHAPE(8), 0)) : data;
    tensor *target = own(tensor_full(SHAPE(8), 1));
    metric *errors = own_metric(metric_create());
    tally work = {0};
    LEAKLOOP_WITH(trainable ? "metric/update/parameter" : "metric/update/constant", &loop_options) {
        count(&work, metric_update(errors, prediction, target));
    }
    assert_all_succeeded(work);
    assert_running_value(errors, prediction, target);
}
END_TEST

START_TEST(forward) {
    bool with_backward = _i;
    tensor *prediction = own(sample_parameter(SHAPE(8), 0));
    tensor *target = own(sample_constant(SHAPE(8), 1));
    metric *errors = own_metric(metric_create());
    tally work = {0};
    LEAKLOOP_WITH(with_backward ? "metric/forward/backward" : "metric/forward/dropped",
                  &loop_options) {
        tensor *batch = metric_forward(errors, prediction, target);
        count(&work, with_backward ? tensor_backward(batch, NULL) : tensor_requires_grad(batch));
        tensor_release(batch);
    }
    assert_all_succeeded(work);
    assert_running_value(errors, prediction, target);
}
END_TEST

START_TEST(epochs) {
    enum { BATCHES_PER_EPOCH = 4 };
    tensor *prediction = own(sample_parameter(SHAPE(8), 0));
    tensor *target = own(sample_constant(SHAPE(8), 1));
    metric *errors = own_metric(metric_create());
    tally work = {0};
    LEAKLOOP_WITH("metric/epochs", &loop_options) {
        if (work.runs % BATCHES_PER_EPOCH == 0) {
            metric_reset(errors);
        }
        tensor *so_far = metric_update(errors, prediction, target) ? metric_compute(errors) : NULL;
        count(&work, so_far != NULL);
        tensor_release(so_far);
    }
    assert_all_succeeded(work);
    assert_running_value(errors, prediction, target);
}
END_TEST

void add_metric_loops(Suite *suite) {
    TCase *loops = add_case(suite, "metric");
    tcase_add_test(loops, update_from_a_model);
    tcase_add_loop_test(loops, update_from_a_leaf, 0, 2);
    tcase_add_loop_test(loops, forward, 0, 2);
    tcase_add_test(loops, epochs);
}
