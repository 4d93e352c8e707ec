#include "optim/rule.h"

enum { SUM_OF_SQUARES };

static tensor *adagrad_rule(update *u, const void *context) {
    const adagrad_options *options = context;
    tensor *square = hold(&u->temps, tensor_square(u->grad));
    tensor *sum = update_blend(u, SUM_OF_SQUARES, 1, 1, square);
    double slowdown = 1 + (double)(u->step - 1) * options->learning_rate_decay;
    return update_descend(u, update_normalize(u, u->grad, sum, options->epsilon),
                          options->learning_rate / slowdown);
}

adagrad_options adagrad_defaults(void) {
    return (adagrad_options){.learning_rate = 1e-2, .epsilon = 1e-10};
}

optimizer *adagrad_create(tensor *const *parameters, size_t count, adagrad_options options) {
    if (!check_not_negative("adagrad", "learning_rate", options.learning_rate) ||
        !check_not_negative("adagrad", "learning_rate_decay", options.learning_rate_decay) ||
        !check_not_negative("adagrad", "epsilon", options.epsilon)) {
        return NULL;
    }
    optimizer_recipe recipe = {"adagrad", adagrad_rule, &options, sizeof options,
                               options.weight_decay};
    return optimizer_create(parameters, count, recipe);
}
