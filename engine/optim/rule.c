#include "optim/rule.h"

#include <math.h>

bool check_not_negative(const char *optimizer_name, const char *option, double value) {
    if (!isfinite(value) || value < 0) {
        engine_fail("%s: %s must be 0 or more, not %g", optimizer_name, option, value);
        return false;
    }
    return true;
}

bool check_fraction(const char *optimizer_name, const char *option, double value) {
    if (value >= 1) {
        engine_fail("%s: %s must be below 1, not %g", optimizer_name, option, value);
        return false;
    }
    return check_not_negative(optimizer_name, option, value);
}

tensor *update_blend(update *u, size_t slot, double keep, double add, tensor *value) {
    tensor *blend = hold(&u->temps, tensor_scale(value, (float)add));
    if (u->state[slot]) {
        blend = hold(&u->temps, tensor_add_scaled(blend, u->state[slot], (float)keep));
    }
    u->state[slot] = blend;
    return blend;
}

tensor *update_normalize(update *u, tensor *numerator, tensor *variance, double epsilon) {
    tensor *deviation = hold(&u->temps, tensor_sqrt(variance));
    tensor *denominator = hold(&u->temps, tensor_shift(deviation, (float)epsilon));
    return hold(&u->temps, tensor_div(numerator, denominator));
}

tensor *update_descend(update *u, tensor *direction, double rate) {
    return hold(&u->temps, tensor_add_scaled(u->parameter, direction, (float)-rate));
}
