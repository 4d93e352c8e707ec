#include "optim/rule.h"

enum { MEAN_SQUARE, MEAN, VELOCITY };

static tensor *rmsprop_rule(update *u, const void *context) {
    const rmsprop_options *options = context;
    double alpha = options->alpha;
    tensor *square = hold(&u->temps, tensor_square(u->grad));
    tensor *variance = update_blend(u, MEAN_SQUARE, alpha, 1 - alpha, square);
    if (options->centered) {
        tensor *mean = update_blend(u, MEAN, alpha, 1 - alpha, u->grad);
        variance = hold(&u->temps, tensor_sub(variance, hold(&u->temps, tensor_square(mean))));
    }
    tensor *direction = update_normalize(u, u->grad, variance, options->epsilon);
    if (options->momentum != 0) {
        direction = update_blend(u, VELOCITY, options->momentum, 1, direction);
    }
    return update_descend(u, direction, options->learning_rate);
}

rmsprop_options rmsprop_defaults(void) {
    return (rmsprop_options){.learning_rate = 1e-2, .alpha = 0.99, .epsilon = 1e-8};
}

optimizer *rmsprop_create(tensor *const *parameters, size_t count, rmsprop_options options) {
    if (!check_not_negative("rmsprop", "learning_rate", options.learning_rate) ||
        !check_fraction("rmsprop", "alpha", options.alpha) ||
        !check_not_negative("rmsprop", "epsilon", options.epsilon) ||
        !check_not_negative("rmsprop", "momentum", options.momentum)) {
        return NULL;
    }
    optimizer_recipe recipe = {"rmsprop", rmsprop_rule, &options, sizeof options,
                               options.weight_decay};
    return optimizer_create(parameters, count, recipe);
}
