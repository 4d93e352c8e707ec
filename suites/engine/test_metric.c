#include "support/assertions.h"
#include "support/owned.h"
#include "support/runner.h"
#include "support/samples.h"

static tensor *filled(size_t length, float value) {
    return own(requiring_grad(tensor_full(SHAPE(length), value), true));
}

START_TEST(batches_are_weighted_by_size) {
    metric *m = own_metric(metric_create());
    assert_ok(metric_update(m, filled(3, 3), filled(3, 1)));
    assert_ok(metric_update(m, filled(1, 0), filled(1, 4)));
    assert_values(own(metric_compute(m)), (3 * 4 + 16) / 4.0f);
}
END_TEST

START_TEST(update_records_no_graph) {
    metric *m = own_metric(metric_create());
    assert_ok(metric_update(m, filled(2, 3), filled(2, 1)));
    ck_assert(!tensor_requires_grad(own(metric_compute(m))));
    ck_assert(grad_enabled());
}
END_TEST

START_TEST(forward_gives_a_differentiable_batch_value) {
    metric *m = own_metric(metric_create());
    assert_ok(metric_update(m, filled(2, 0), filled(2, 0)));
    tensor *prediction = filled(2, 4);
    tensor *batch = own(metric_forward(m, prediction, filled(2, 1)));
    assert_ok(tensor_backward(batch, NULL));
    assert_values(batch, 9);
    assert_values(tensor_grad(prediction), 3, 3);

    tensor *running = own(metric_compute(m));
    assert_values(running, 4.5f);
    ck_assert(!tensor_requires_grad(running));
}
END_TEST

START_TEST(reset_forgets_and_a_refused_batch_is_not_counted) {
    metric *m = own_metric(metric_create());
    assert_ok(metric_update(m, filled(2, 9), filled(2, 0)));
    metric_reset(m);
    assert_ok(metric_update(m, filled(2, 2), filled(2, 0)));
    ck_assert(!metric_update(m, filled(2, 9), filled(1, 0)));
    ck_assert(!metric_forward(m, filled(2, 9), filled(1, 0)));
    assert_values(own(metric_compute(m)), 4);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("metric");
    TCase *tests = add_case(suite, "metric");
    tcase_add_test(tests, batches_are_weighted_by_size);
    tcase_add_test(tests, update_records_no_graph);
    tcase_add_test(tests, forward_gives_a_differentiable_batch_value);
    tcase_add_test(tests, reset_forgets_and_a_refused_batch_is_not_counted);
    return suite;
}
