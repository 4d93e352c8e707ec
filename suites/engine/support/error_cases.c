#include "error_cases.h"
#include "samples.h"

#include <engine/metric.h>
#include <engine/ops.h>
#include <engine/optimizer.h>
#include <engine/sharded.h>
#include <stdint.h>
#include <string.h>

#define ATTEMPT(name, went_through)                                                                \
    static bool name(temporaries *temps, tensor *x) {                                              \
        (void)temps;                                                                               \
        (void)x;                                                                                   \
        return went_through;                                                                       \
    }
#define HELD(call) hold(temps, call)
#define ONES(...) HELD(tensor_full(SHAPE(__VA_ARGS__), 1))

static bool optimizer_made(optimizer *o) {
    bool made = o != NULL;
    optimizer_destroy(o);
    return made;
}

static bool sharded_made(sharded *s) {
    bool made = s != NULL;
    sharded_destroy(s);
    return made;
}

ATTEMPT(empty_shape, ONES(2, 0))
ATTEMPT(huge_shape, ONES(SIZE_MAX / 2, 4))
ATTEMPT(high_rank, HELD(tensor_full((tensor_shape){.rank = MAX_RANK + 1}, 1)))
ATTEMPT(read_count, tensor_read(x, (float[5]){0}, 5))
ATTEMPT(assign_shape, tensor_assign_(x, ONES(3, 2)))
ATTEMPT(assign_recording, tensor_assign_(x, ONES(2, 3)))
ATTEMPT(assign_result, tensor_assign_(HELD(tensor_exp(x)), x))

ATTEMPT(broadcast, HELD(tensor_add(x, ONES(2))))
ATTEMPT(chain, HELD(tensor_sum(HELD(tensor_relu(HELD(tensor_mul(HELD(tensor_exp(x)), ONES(4))))))))
ATTEMPT(softmax_dim, HELD(tensor_softmax(x, 2)))
ATTEMPT(log_softmax_dim, HELD(tensor_log_softmax(x, 2)))
ATTEMPT(sum_dim, HELD(tensor_sum_dim(x, 9)))
ATTEMPT(reshape_size, HELD(tensor_reshape(x, SHAPE(5))))
ATTEMPT(narrow_range, HELD(tensor_narrow(x, 1, 2, SIZE_MAX)))
ATTEMPT(concat_none, HELD(tensor_concat(NULL, 0, 0)))
ATTEMPT(concat_shapes, HELD(tensor_concat((tensor *[]){x, ONES(3, 3)}, 2, 1)))
ATTEMPT(pad_width, HELD(tensor_circular_pad(x, 1, 1, 4)))
ATTEMPT(matmul_shapes, HELD(tensor_matmul(x, x)))
ATTEMPT(conv1d_width, HELD(tensor_conv1d(ONES(1, 2, 3), ONES(1, 2, 4), 1)))
ATTEMPT(conv1d_channels, HELD(tensor_conv1d(ONES(1, 2, 3), ONES(1, 3, 2), 1)))
ATTEMPT(conv1d_stride, HELD(tensor_conv1d(ONES(1, 2, 3), ONES(1, 2, 2), 0)))
ATTEMPT(mse_shapes, HELD(tensor_mse_loss(x, ONES(3))))
ATTEMPT(label_count, HELD(tensor_cross_entropy(x, (size_t[]){0}, 1)))
ATTEMPT(label_range, HELD(tensor_cross_entropy(x, (size_t[]){0, 3}, 2)))

ATTEMPT(flag_on_result, tensor_requires_grad_(HELD(tensor_exp(x)), false))
ATTEMPT(unknown_hook, tensor_remove_hook(x, 0))
ATTEMPT(constant_root, tensor_backward(ONES(1), NULL))
ATTEMPT(wide_root, tensor_backward(HELD(tensor_exp(x)), NULL))
ATTEMPT(seed_shape, tensor_backward(x, &(backward_options){.gradient = ONES(6)}))

static bool released_graph(temporaries *temps, tensor *x) {
    tensor *loss = HELD(tensor_sum(x));
    return tensor_backward(loss, NULL) && tensor_backward(HELD(tensor_exp(loss)), NULL);
}

static bool stale_graph(temporaries *temps, tensor *x) {
    tensor *factor = ONES(3);
    tensor *loss = HELD(tensor_sum(HELD(tensor_mul(x, factor))));
    return tensor_assign_(factor, ONES(3)) && tensor_backward(loss, NULL);
}

static tensor *refusing_hook(tensor *grad, void *context) {
    (void)grad;
    (void)context;
    engine_fail("the hook says no");
    return NULL;
}

static tensor *summing_hook(tensor *grad, void *context) {
    (void)context;
    return tensor_sum(grad);
}

/* The hook runs while a gradient for `x` is waiting, which the pass then has to free. */
static bool backward_with_hook(temporaries *temps, tensor *x, gradient_hook *hook) {
    tensor *branch = HELD(tensor_exp(x));
    tensor *loss = HELD(tensor_sum(HELD(tensor_mul(x, branch))));
    return tensor_add_hook(branch, hook, NULL) && tensor_backward(loss, NULL);
}

ATTEMPT(hook_fails, backward_with_hook(temps, x, refusing_hook))
ATTEMPT(hook_shape, backward_with_hook(temps, x, summing_hook))
ATTEMPT(hook_on_constant, tensor_add_hook(ONES(1), summing_hook, NULL))

ATTEMPT(no_parameters, optimizer_made(sgd_create(NULL, 0, sgd_defaults())))
ATTEMPT(same_parameter, optimizer_made(adam_create((tensor *[]){x, x}, 2, adam_defaults())))
ATTEMPT(result_as_parameter,
        optimizer_made(sgd_create((tensor *[]){HELD(tensor_exp(x))}, 1, sgd_defaults())))
ATTEMPT(nesterov, optimizer_made(sgd_create(&x, 1, (sgd_options){.nesterov = true})))
ATTEMPT(beta, optimizer_made(adamw_create(&x, 1, (adam_options){.beta2 = 1})))
ATTEMPT(decay, optimizer_made(adagrad_create(&x, 1, (adagrad_options){.weight_decay = -1})))
ATTEMPT(rate, optimizer_made(rmsprop_create(&x, 1, (rmsprop_options){.learning_rate = -1})))

static bool metric_shapes(temporaries *temps, tensor *x) {
    metric *m = metric_create();
    bool went_through = metric_update(m, x, ONES(3));
    metric_destroy(m);
    return went_through;
}

static bool metric_empty(temporaries *temps, tensor *x) {
    (void)x;
    metric *m = metric_create();
    tensor *value = HELD(metric_compute(m));
    metric_destroy(m);
    return value;
}

ATTEMPT(shard_count, sharded_made(sharded_split(x, 1, 4)))
ATTEMPT(shard_shapes, sharded_made(sharded_wrap((tensor *[]){x, ONES(3, 3)}, 2, 1)))

/* The shards are 2 and 1 long, so only the second can get its halo. */
static bool wide_halo(temporaries *temps, tensor *x) {
    (void)temps;
    sharded *parts = sharded_split(x, 1, 2);
    bool went_through = sharded_made(sharded_circular_pad(parts, 2, 0));
    sharded_destroy(parts);
    return went_through;
}

static bool missing_halo(temporaries *temps, tensor *x) {
    sharded *parts = sharded_split(HELD(tensor_reshape(x, SHAPE(1, 1, 6))), 2, 2);
    bool went_through = sharded_made(sharded_conv1d(parts, ONES(1, 1, 3)));
    sharded_destroy(parts);
    return went_through;
}

#define CASE(area, attempt, message)                                                               \
    { area "/" #attempt, attempt, message }

const error_case error_cases[] = {
    CASE("tensor", empty_shape, "shape [2, 0] is empty"),
    CASE("tensor", huge_shape, "is too large"),
    CASE("tensor", high_rank, "rank 7 is above the limit"),
    CASE("tensor", read_count, "[2, 3] does not hold 5 values"),
    CASE("tensor", assign_shape, "assign: shapes [2, 3] and [3, 2] differ"),
    CASE("tensor", assign_recording, "only change under no-grad"),
    CASE("tensor", assign_result, "assign: the tensor is not a leaf"),
    CASE("op", broadcast, "add: shapes [2, 3] and [2] do not broadcast"),
    CASE("op", chain, "mul: shapes [2, 3] and [4] do not broadcast"),
    CASE("op", softmax_dim, "softmax: shape [2, 3] has no dimension 2"),
    CASE("op", log_softmax_dim, "log_softmax: shape [2, 3] has no dimension 2"),
    CASE("op", sum_dim, "sum_dim: shape [2, 3] has no dimension 9"),
    CASE("op", reshape_size, "[2, 3] and [5] differ in size"),
    CASE("op", narrow_range, "slices from 2 on, out of 3"),
    CASE("op", concat_none, "no tensors to join"),
    CASE("op", concat_shapes, "[2, 3] and [3, 3] cannot be joined"),
    CASE("op", pad_width, "halo of 4 from a length of 3"),
    CASE("op", matmul_shapes, "cannot multiply [2, 3] by [2, 3]"),
    CASE("op", conv1d_width, "filters [1, 2, 4] do not fit"),
    CASE("op", conv1d_channels, "filters [1, 3, 2] do not fit"),
    CASE("op", conv1d_stride, "stride must be at least 1"),
    CASE("op", mse_shapes, "mse_loss: shapes [2, 3] and [3] differ"),
    CASE("op", label_count, "do not match 1 labels"),
    CASE("op", label_range, "label 3 is not one of 3 classes"),
    CASE("autograd", flag_on_result, "detach it first"),
    CASE("autograd", unknown_hook, "has no hook 0"),
    CASE("autograd", hook_on_constant, "add_hook: the tensor does not require gradients"),
    CASE("autograd", constant_root, "backward: the tensor does not require gradients"),
    CASE("autograd", wide_root, "root of shape [2, 3] needs a gradient"),
    CASE("autograd", seed_shape, "backward: shapes [2, 3] and [6] differ"),
    CASE("backward", released_graph, "released this graph"),
    CASE("backward", stale_graph, "assigned to after the forward pass"),
    CASE("backward", hook_fails, "the hook says no"),
    CASE("backward", hook_shape, "hook: shapes [2, 3] and [] differ"),
    CASE("optim", no_parameters, "sgd: no parameters"),
    CASE("optim", same_parameter, "parameters 0 and 1 are the same tensor"),
    CASE("optim", result_as_parameter, "parameter 0 is not a leaf"),
    CASE("optim", nesterov, "nesterov needs momentum"),
    CASE("optim", beta, "adamw: beta2 must be below 1"),
    CASE("optim", decay, "adagrad: weight_decay must be 0 or more"),
    CASE("optim", rate, "rmsprop: learning_rate must be 0 or more"),
    CASE("metric", metric_shapes, "metric: shapes [2, 3] and [3] differ"),
    CASE("metric", metric_empty, "no batch has been added"),
    CASE("sharded", shard_count, "4 shards, where 1 to 3 are possible"),
    CASE("sharded", shard_shapes, "cannot be joined"),
    CASE("sharded", wide_halo, "halo of 2 from a length of 1"),
    CASE("sharded", missing_halo, "do not fit halos of 0 and 0"),
};

const int error_case_count = COUNT_OF(error_cases);

bool error_case_is_refused(const error_case *c) {
    engine_fail("no reason was given");
    temporaries temps = {0};
    bool went_through = c->attempt(&temps, hold(&temps, sample_parameter(SHAPE(2, 3), 0)));
    release_held(&temps);
    return !went_through && strstr(engine_error(), c->message) != NULL;
}
