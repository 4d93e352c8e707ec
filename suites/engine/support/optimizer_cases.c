#include "optimizer_cases.h"
#include "samples.h"

#include <string.h>

static bool has(const char *name, const char *option) { return strstr(name, option) != NULL; }

static double momentum(const char *name) { return has(name, "momentum") ? 0.9 : 0; }

static double weight_decay(const char *name) { return has(name, "weight_decay") ? 0.1 : 0; }

static optimizer *create_sgd(tensor *const *parameters, size_t count, const char *name) {
    sgd_options options = sgd_defaults();
    options.momentum = momentum(name);
    options.dampening = has(name, "dampening") ? 0.25 : 0;
    options.nesterov = has(name, "nesterov");
    options.weight_decay = weight_decay(name);
    return sgd_create(parameters, count, options);
}

static optimizer *create_adam(tensor *const *parameters, size_t count, const char *name) {
    adam_options options = adam_defaults();
    options.weight_decay = weight_decay(name);
    return adam_create(parameters, count, options);
}

static optimizer *create_adamw(tensor *const *parameters, size_t count, const char *name) {
    adam_options options = adamw_defaults();
    if (!has(name, "weight_decay")) {
        options.weight_decay = 0;
    }
    return adamw_create(parameters, count, options);
}

static optimizer *create_adagrad(tensor *const *parameters, size_t count, const char *name) {
    adagrad_options options = adagrad_defaults();
    options.learning_rate_decay = has(name, "rate_decay") ? 0.05 : 0;
    options.weight_decay = weight_decay(name);
    return adagrad_create(parameters, count, options);
}

static optimizer *create_rmsprop(tensor *const *parameters, size_t count, const char *name) {
    rmsprop_options options = rmsprop_defaults();
    options.momentum = momentum(name);
    options.centered = has(name, "centered");
    options.weight_decay = weight_decay(name);
    return rmsprop_create(parameters, count, options);
}

#define CASE(family, options)                                                                      \
    { #family "/" options, create_##family }

const optimizer_case optimizer_cases[] = {
    CASE(sgd, "plain"),
    CASE(sgd, "weight_decay"),
    CASE(sgd, "momentum"),
    CASE(sgd, "momentum+weight_decay"),
    CASE(sgd, "momentum+dampening"),
    CASE(sgd, "momentum+dampening+weight_decay"),
    CASE(sgd, "momentum+nesterov"),
    CASE(sgd, "momentum+nesterov+weight_decay"),
    CASE(adam, "plain"),
    CASE(adam, "weight_decay"),
    CASE(adamw, "plain"),
    CASE(adamw, "weight_decay"),
    CASE(adagrad, "plain"),
    CASE(adagrad, "weight_decay"),
    CASE(adagrad, "rate_decay"),
    CASE(adagrad, "rate_decay+weight_decay"),
    CASE(rmsprop, "plain"),
    CASE(rmsprop, "weight_decay"),
    CASE(rmsprop, "momentum"),
    CASE(rmsprop, "momentum+weight_decay"),
    CASE(rmsprop, "centered"),
    CASE(rmsprop, "centered+weight_decay"),
    CASE(rmsprop, "centered+momentum"),
    CASE(rmsprop, "centered+momentum+weight_decay"),
};

const int optimizer_case_count = COUNT_OF(optimizer_cases);

optimizer *optimizer_case_create(const optimizer_case *c, tensor *const *parameters, size_t count) {
    return c->create(parameters, count, c->name);
}
