#include "optim/rule.h"

enum { VELOCITY };

static tensor *sgd_rule(update *u, const void *context) {
    const sgd_options *options = context;
    tensor *direction = u->grad;
    if (options->momentum != 0) {
        /* PyTorch leaves the first gradient undamped. */
        double share = u->step == 1 ? 1 : 1 - options->dampening;
        direction = update_blend(u, VELOCITY, options->momentum, share, u->grad);
    }
    if (options->nesterov) {
        direction =
            hold(&u->temps, tensor_add_scaled(u->grad, direction, (float)options->momentum));
    }
    return update_descend(u, direction, options->learning_rate);
}

sgd_options sgd_defaults(void) { return (sgd_options){.learning_rate = 1e-3}; }

optimizer *sgd_create(tensor *const *parameters, size_t count, sgd_options options) {
    if (!check_not_negative("sgd", "learning_rate", options.learning_rate) ||
        !check_not_negative("sgd", "momentum", options.momentum) ||
        !check_not_negative("sgd", "dampening", options.dampening)) {
        return NULL;
    }
    if (options.nesterov && (options.momentum == 0 || options.dampening != 0)) {
        engine_fail("sgd: nesterov needs momentum and no dampening");
        return NULL;
    }
    optimizer_recipe recipe = {"sgd", sgd_rule, &options, sizeof options, options.weight_decay};
    return optimizer_create(parameters, count, recipe);
}
