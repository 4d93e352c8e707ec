/* What an optimizer has to supply: how one parameter moves in one step, written with tensor ops. */
#ifndef ENGINE_OPTIM_RULE_H
#define ENGINE_OPTIM_RULE_H

#include <engine/ops.h>
#include <engine/optimizer.h>
#include <engine/temporaries.h>
#include <stdint.h>

enum { MAX_STATE_TENSORS = 3 };

/* Every tensor here is borrowed, from the optimizer or from `temps`. */
typedef struct update {
    tensor *parameter;
    tensor *grad;                     /* with weight decay already added */
    tensor *state[MAX_STATE_TENSORS]; /* NULL at first; the rule puts in the new values */
    uint64_t step;                    /* of this parameter, from 1 */
    temporaries temps;
} update;

/* Lends the parameter's next value, which must depend on all new state so that it fails with it. */
typedef tensor *update_rule(update *u, const void *options);

typedef struct optimizer_recipe {
    const char *name;
    update_rule *rule;
    const void *options; /* copied */
    size_t options_size;
    double weight_decay; /* this much of the parameter is added to its gradient */
} optimizer_recipe;

optimizer *optimizer_create(tensor *const *parameters, size_t count, optimizer_recipe recipe);

/* These set engine_error() unless the option is finite and at least 0, or also below 1. */
bool check_not_negative(const char *optimizer_name, const char *option, double value);
bool check_fraction(const char *optimizer_name, const char *option, double value);

/* The three below lend their result. */

/* Replaces state number `slot`, zero at first, with `keep` times itself plus `add` times `value`.
 */
tensor *update_blend(update *u, size_t slot, double keep, double add, tensor *value);

/* numerator / (sqrt(variance) + epsilon) */
tensor *update_normalize(update *u, tensor *numerator, tensor *variance, double epsilon);

/* parameter - rate * direction */
tensor *update_descend(update *u, tensor *direction, double rate);

#endif
