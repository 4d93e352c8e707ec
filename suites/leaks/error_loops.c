/* In these loops a success is a call that fails, and for the right reason. */
#include "gate.h"
#include "support/assertions.h"
#include "support/error_cases.h"
#include "support/failing_backend.h"
#include "support/model.h"
#include "support/owned.h"

#include <engine/autograd.h>

START_TEST(refused_call) {
    const error_case *c = &error_cases[_i];
    tally work = {0};
    LEAKLOOP_WITH(loop_name("error/%s", c->name), &loop_options) {
        count(&work, error_case_is_refused(c));
    }
    assert_all_succeeded(work);
}
END_TEST

/* Moves the failure through the first calls of a stage. Each stage has at least this many. */
static void fail_a_call(const tally *work) {
    enum { CALLS = 12 };
    failing_backend_fail_call(1 + work->runs % CALLS);
}

START_TEST(device_fails_in_forward) {
    failing_backend_install();
    model m = own_model();
    tally work = {0};
    LEAKLOOP_WITH("error/device/forward", &loop_options) {
        fail_a_call(&work);
        tensor *loss = model_loss(&m);
        count(&work, !loss && failing_backend_has_failed());
        tensor_release(loss);
    }
    assert_all_succeeded(work);
}
END_TEST

START_TEST(device_fails_in_backward) {
    failing_backend_install();
    model m = own_model();
    tally work = {0};
    LEAKLOOP_WITH("error/device/backward", &loop_options) {
        tensor *loss = model_loss(&m);
        fail_a_call(&work);
        count(&work, !tensor_backward(loss, NULL) && failing_backend_has_failed());
        tensor_release(loss);
    }
    assert_all_succeeded(work);
}
END_TEST

START_TEST(device_fails_in_optimizer) {
    failing_backend_install();
    model m = own_model();
    optimizer *adam = own_optimizer(adam_create(m.parameters, MODEL_PARAMETERS, adam_defaults()));
    assert_ok(tensor_backward(own(model_loss(&m)), NULL));
    tally work = {0};
    LEAKLOOP_WITH("error/device/optimizer", &loop_options) {
        fail_a_call(&work);
        count(&work, !optimizer_step(adam) && failing_backend_has_failed());
    }
    assert_all_succeeded(work);
}
END_TEST

void add_error_loops(Suite *suite) {
    TCase *loops = add_case(suite, "error");
    tcase_add_loop_test(loops, refused_call, 0, error_case_count);
    tcase_add_test(loops, device_fails_in_forward);
    tcase_add_test(loops, device_fails_in_backward);
    tcase_add_test(loops, device_fails_in_optimizer);
}
