#include "gate.h"
#include "support/model.h"
#include "support/optimizer_cases.h"
#include "support/owned.h"
#include "support/samples.h"

#include <math.h>

START_TEST(training) {
    const optimizer_case *c = &optimizer_cases[_i];
    model m = own_model();
    optimizer *o = own_optimizer(optimizer_case_create(c, m.parameters, MODEL_PARAMETERS));
    float untrained = scalar_value(own(model_loss(&m)));
    float loss = NAN;
    tally work = {0};
    LEAKLOOP_WITH(loop_name("optim/%s", c->name), &loop_options) {
        loss = train_step(&m, o);
        count(&work, isfinite(loss));
    }
    assert_all_succeeded(work);
    ck_assert_float_lt(loss, untrained);
}
END_TEST

/* Another optimizer and parameter each time, as in a search over hyperparameters. */
START_TEST(lifecycle) {
    tally work = {0};
    LEAKLOOP_WITH("optim/lifecycle", &loop_options) {
        const optimizer_case *c = &optimizer_cases[work.runs % (size_t)optimizer_case_count];
        tensor *parameter = sample_parameter(SCALAR_SHAPE, 0);
        float before = scalar_value(parameter);
        optimizer *o = optimizer_case_create(c, &parameter, 1);
        count(&work, tensor_backward(parameter, NULL) && optimizer_step(o) &&
                         scalar_value(parameter) < before);
        optimizer_destroy(o);
        tensor_release(parameter);
    }
    assert_all_succeeded(work);
}
END_TEST

void add_optimizer_loops(Suite *suite) {
    TCase *loops = add_case(suite, "optim");
    tcase_add_loop_test(loops, training, 0, optimizer_case_count);
    tcase_add_test(loops, lifecycle);
}
