/* What all optimizers share: the parameters, their state, weight decay and the step. */
#include "core/memory.h"
#include "core/tensor_impl.h"
#include "optim/rule.h"

#include <stdlib.h>
#include <string.h>

typedef struct tracked_parameter {
    tensor *parameter;
    tensor *state[MAX_STATE_TENSORS];
    uint64_t steps;
} tracked_parameter;

struct optimizer {
    update_rule *rule;
    void *options;
    double weight_decay;
    size_t count;
    tracked_parameter tracked[];
};

static bool check_parameters(const char *name, tensor *const *parameters, size_t count) {
    if (count == 0) {
        engine_fail("%s: no parameters", name);
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (!parameters[i]) {
            return false;
        }
        if (parameters[i]->is_recorded) {
            engine_fail("%s: parameter %zu is not a leaf", name, i);
            return false;
        }
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (parameters[earlier] == parameters[i]) {
                engine_fail("%s: parameters %zu and %zu are the same tensor", name, earlier, i);
                return false;
            }
        }
    }
    return true;
}

optimizer *optimizer_create(tensor *const *parameters, size_t count, optimizer_recipe recipe) {
    if (!check_parameters(recipe.name, parameters, count) ||
        !check_not_negative(recipe.name, "weight_decay", recipe.weight_decay)) {
        return NULL;
    }
    optimizer *self = host_allocate(1, sizeof(optimizer) + count * sizeof(tracked_parameter));
    if (!self) {
        return NULL;
    }
    self->options = host_allocate(1, recipe.options_size);
    if (!self->options) {
        optimizer_destroy(self);
        return NULL;
    }
    memcpy(self->options, recipe.options, recipe.options_size);
    self->rule = recipe.rule;
    self->weight_decay = recipe.weight_decay;
    self->count = count;
    for (size_t i = 0; i < count; i++) {
        self->tracked[i].parameter = tensor_retain(parameters[i]);
    }
    return self;
}

void optimizer_destroy(optimizer *self) {
    if (!self) {
        return;
    }
    for (size_t i = 0; i < self->count; i++) {
        tensor_release(self->tracked[i].parameter);
        for (size_t slot = 0; slot < MAX_STATE_TENSORS; slot++) {
            tensor_release(self->tracked[i].state[slot]);
        }
    }
    free(self->options);
    free(self);
}

void optimizer_zero_grad(optimizer *self) {
    for (size_t i = 0; self && i < self->count; i++) {
        tensor_clear_grad(self->tracked[i].parameter);
    }
}

static void keep_state(tracked_parameter *tracked, const update *u) {
    for (size_t slot = 0; slot < MAX_STATE_TENSORS; slot++) {
        tensor *previous = tracked->state[slot];
        tracked->state[slot] = tensor_retain(u->state[slot]);
        tensor_release(previous);
    }
    tracked->steps = u->step;
}

static bool step_parameter(const optimizer *self, tracked_parameter *tracked) {
    tensor *parameter = tracked->parameter;
    update u = {.parameter = parameter, .grad = parameter->grad, .step = tracked->steps + 1};
    memcpy(u.state, tracked->state, sizeof u.state);

    no_grad_begin();
    if (self->weight_decay != 0) {
        u.grad = hold(&u.temps, tensor_add_scaled(u.grad, parameter, (float)self->weight_decay));
    }
    tensor *next = self->rule(&u, self->options);
    bool ok = tensor_assign_(parameter, next);
    no_grad_end();

    if (ok) {
        keep_state(tracked, &u);
    }
    release_held(&u.temps);
    return ok;
}

bool optimizer_step(optimizer *self) {
    if (!self) {
        return false;
    }
    for (size_t i = 0; i < self->count; i++) {
        if (self->tracked[i].parameter->grad && !step_parameter(self, &self->tracked[i])) {
            return false;
        }
    }
    return true;
}
