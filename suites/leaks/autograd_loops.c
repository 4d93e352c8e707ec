#include "gate.h"
#include "support/assertions.h"
#include "support/model.h"
#include "support/owned.h"
#include "support/samples.h"

#include <engine/ops.h>
#include <engine/temporaries.h>
#include <math.h>

enum { FEATURES = 8 };

/* mean += (batch - mean) / 2. Takes over `batch`. */
static bool update_running_mean(tensor **mean, tensor *batch) {
    tensor *difference = tensor_sub(batch, *mean);
    bool ok = replace(mean, tensor_add_scaled(*mean, difference, 0.5f));
    tensor_release(difference);
    tensor_release(batch);
    return ok;
}

static tensor *sample_frozen(tensor_shape shape, unsigned seed) {
    return requiring_grad(sample_parameter(shape, seed), false);
}

/* A running mean carries a tensor from each iteration to the next. Each of these has its own reason
 * why no history comes along. */
static const struct {
    const char *name;
    tensor *(*make_source)(tensor_shape shape, unsigned seed);
    tensor *(*take_batch)(tensor *source);
    bool no_grad;
} running_means[] = {
    {"data", sample_constant, tensor_retain, false},
    {"frozen", sample_frozen, tensor_retain, false},
    {"detached", sample_parameter, tensor_detach, false},
    {"no_grad", sample_parameter, tensor_retain, true},
};

START_TEST(running_mean) {
    tensor *source = own(running_means[_i].make_source(SHAPE(FEATURES), 0));
    tensor **mean = own_variable(tensor_full(SHAPE(FEATURES), 0));
    tally work = {0};
    LEAKLOOP_WITH(loop_name("autograd/running_mean/%s", running_means[_i].name), &loop_options) {
        if (running_means[_i].no_grad) {
            no_grad_begin();
        }
        count(&work, update_running_mean(mean, running_means[_i].take_batch(source)));
        if (running_means[_i].no_grad) {
            no_grad_end();
        }
    }
    assert_all_succeeded(work);
    float expected[FEATURES];
    assert_ok(tensor_read(source, expected, FEATURES));
    assert_close("the running mean", *mean, expected, FEATURES, 1e-3f);
}
END_TEST

/* Every pass adds the same to the gradient, so the total shows that all of them ran. */
static void assert_gradient_of_passes(const tensor *leaf, size_t passes, float each) {
    ck_assert_float_eq(scalar_value(tensor_grad(leaf)), (float)passes * each);
}

static tensor *own_scalar_leaf(void) {
    return own(requiring_grad(tensor_full(SCALAR_SHAPE, 1), true));
}

START_TEST(fan_out) {
    bool sorted = _i;
    tensor *x = own_scalar_leaf();
    tally work = {0};
    LEAKLOOP_WITH(sorted ? "autograd/backward/sorted_sum" : "autograd/backward/plain_sum",
                  &loop_options) {
        temporaries temps = {0};
        tensor *shared = hold(&temps, tensor_scale(x, 2));
        tensor *sum = x;
        for (int use = 0; use < 3; use++) {
            sum = hold(&temps, tensor_add(sum, shared));
        }
        count(&work, tensor_backward(sum, &(backward_options){.sorted_sum = sorted}));
        release_held(&temps);
    }
    assert_all_succeeded(work);
    assert_gradient_of_passes(x, work.runs, 1 + 3 * 2);
}
END_TEST

START_TEST(retained_graph) {
    tensor *x = own_scalar_leaf();
    tensor *y = own(tensor_square(x));
    tally work = {0};
    LEAKLOOP_WITH("autograd/backward/retained_graph", &loop_options) {
        count(&work, tensor_backward(y, &(backward_options){.retain_graph = true}));
    }
    assert_all_succeeded(work);
    assert_gradient_of_passes(x, work.runs, 2);
}
END_TEST

static tensor *double_gradient(tensor *grad, void *context) {
    (void)context;
    return tensor_scale(grad, 2);
}

/* One hook is removed, and the other goes with its tensor. */
START_TEST(hooks) {
    tensor *x = own_scalar_leaf();
    tally work = {0};
    LEAKLOOP_WITH("autograd/backward/hooks", &loop_options) {
        tensor *y = tensor_scale(x, 3);
        uint64_t on_leaf = tensor_add_hook(x, double_gradient, NULL);
        count(&work, tensor_add_hook(y, double_gradient, NULL) && tensor_backward(y, NULL) &&
                         tensor_remove_hook(x, on_leaf));
        tensor_release(y);
    }
    assert_all_succeeded(work);
    assert_gradient_of_passes(x, work.runs, 3 * 2 * 2);
}
END_TEST

START_TEST(inference) {
    model m = own_model();
    tally work = {0};
    LEAKLOOP_WITH("autograd/inference", &loop_options) {
        no_grad_begin();
        tensor *loss = model_loss(&m);
        no_grad_end();
        count(&work, isfinite(scalar_value(loss)) && !tensor_requires_grad(loss));
        tensor_release(loss);
    }
    assert_all_succeeded(work);
}
END_TEST

void add_autograd_loops(Suite *suite) {
    TCase *loops = add_case(suite, "autograd");
    tcase_add_loop_test(loops, running_mean, 0, (int)COUNT_OF(running_means));
    tcase_add_loop_test(loops, fan_out, 0, 2);
    tcase_add_test(loops, retained_graph);
    tcase_add_test(loops, hooks);
    tcase_add_test(loops, inference);
}
