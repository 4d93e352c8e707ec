/* Optimizers with PyTorch's rules and defaults.
 *
 *     adam_options options = adam_defaults();
 *     options.weight_decay = 1e-2;
 *     optimizer *adam = adam_create(parameters, count, options);
 *
 * A constructor retains the parameters, which must be distinct leaves. It returns NULL, with the
 * reason in engine_error(), when one is not or an option is out of range. */
#ifndef ENGINE_OPTIMIZER_H
#define ENGINE_OPTIMIZER_H

#include <engine/tensor.h>

typedef struct optimizer optimizer;

typedef struct sgd_options {
    double learning_rate, momentum, dampening, weight_decay;
    bool nesterov; /* needs momentum and no dampening */
} sgd_options;

sgd_options sgd_defaults(void);
optimizer *sgd_create(tensor *const *parameters, size_t count, sgd_options options);

typedef struct adam_options {
    double learning_rate, beta1, beta2, epsilon, weight_decay;
} adam_options;

adam_options adam_defaults(void);
optimizer *adam_create(tensor *const *parameters, size_t count, adam_options options);

/* Adam whose weight decay shrinks the parameter and stays out of the gradient. */
adam_options adamw_defaults(void);
optimizer *adamw_create(tensor *const *parameters, size_t count, adam_options options);

typedef struct adagrad_options {
    double learning_rate, learning_rate_decay, epsilon, weight_decay;
} adagrad_options;

adagrad_options adagrad_defaults(void);
optimizer *adagrad_create(tensor *const *parameters, size_t count, adagrad_options options);

typedef struct rmsprop_options {
    double learning_rate, alpha, epsilon, momentum, weight_decay;
    bool centered;
} rmsprop_options;

rmsprop_options rmsprop_defaults(void);
optimizer *rmsprop_create(tensor *const *parameters, size_t count, rmsprop_options options);

/* Updates each parameter that has a gradient. After a failure every parameter, with its state, is
 * either fully updated or untouched. */
bool optimizer_step(optimizer *self);

/* Drops the parameters' gradients. */
void optimizer_zero_grad(optimizer *self);

void optimizer_destroy(optimizer *self);

#endif
