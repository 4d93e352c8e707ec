#include "optim/rule.h"

#include <math.h>

enum { MEAN, MEAN_SQUARE };

static tensor *adam_rule(update *u, const void *context) {
    const adam_options *options = context;
    tensor *square = hold(&u->temps, tensor_square(u->grad));
    tensor *mean = update_blend(u, MEAN, options->beta1, 1 - options->beta1, u->grad);
    tensor *mean_square = update_blend(u, MEAN_SQUARE, options->beta2, 1 - options->beta2, square);

    /* Both averages start at zero, and fall short by these factors. */
    double mean_bias = 1 - pow(options->beta1, (double)u->step);
    double square_bias = 1 - pow(options->beta2, (double)u->step);
    tensor *variance = hold(&u->temps, tensor_scale(mean_square, (float)(1 / square_bias)));
    tensor *direction = update_normalize(u, mean, variance, options->epsilon);
    return update_descend(u, direction, options->learning_rate / mean_bias);
}

static tensor *adamw_rule(update *u, const void *context) {
    const adam_options *options = context;
    double shrink = 1 - options->learning_rate * options->weight_decay;
    u->parameter = hold(&u->temps, tensor_scale(u->parameter, (float)shrink));
    return adam_rule(u, options);
}

static bool check_options(const char *name, const adam_options *options) {
    return check_not_negative(name, "learning_rate", options->learning_rate) &&
           check_fraction(name, "beta1", options->beta1) &&
           check_fraction(name, "beta2", options->beta2) &&
           check_not_negative(name, "epsilon", options->epsilon) &&
           check_not_negative(name, "weight_decay", options->weight_decay);
}

adam_options adam_defaults(void) {
    return (adam_options){.learning_rate = 1e-3, .beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8};
}

optimizer *adam_create(tensor *const *parameters, size_t count, adam_options options) {
    optimizer_recipe recipe = {"adam", adam_rule, &options, sizeof options, options.weight_decay};
    return check_options("adam", &options) ? optimizer_create(parameters, count, recipe) : NULL;
}

adam_options adamw_defaults(void) {
    adam_options options = adam_defaults();
    options.weight_decay = 1e-2;
    return options;
}

optimizer *adamw_create(tensor *const *parameters, size_t count, adam_options options) {
    optimizer_recipe recipe = {"adamw", adamw_rule, &options, sizeof options, .weight_decay = 0};
    return check_options("adamw", &options) ? optimizer_create(parameters, count, recipe) : NULL;
}
