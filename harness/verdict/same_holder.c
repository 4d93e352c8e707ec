#include "verdict/same_holder.h"

/* With this standard error, two runs of one leak differ by less than the gate's margin. */
static const double LARGEST_ERROR = 0.03;

/* Fewer can all be equal by chance. */
enum { FEWEST_GAINS = 16 };

bool same_holder_may_be_sought(const plan *plan, uint64_t samples) {
    return !plan->fixed_length && !plan->allowed_growth && samples >= START_UP / 2 &&
           2 * samples < plan_flagging_look(plan);
}

bool gains_steadily(const stack_series *of_stack) {
    const series *live = of_stack->part && !of_stack->twin_of ? &of_stack->part->live : NULL;
    return live && live->length >= WINDOWS &&
           rises_each_time(last_buckets(whole_slice(live, FIELD_COUNT), live->length / 4 + 1));
}

void same_holder_add_stack(meter_history *history, stack_series *of_stack, uint64_t iterations) {
    history->same_holder.is_found = true;
    of_stack->has_items = gains_steadily(of_stack);
    of_stack->is_left_out = of_stack->is_final = true;
    of_stack->left_out_at = iterations;
    of_stack->held_then = of_stack->held;
    history->same_holder.level = amount_plus(history->same_holder.level,
                                             of_stack->has_items ? of_stack->held : (amount){0, 0});
}

void same_holder_add_meter(meter_history *history) {
    history->same_holder.is_found = history->same_holder.is_whole_meter = true;
    history->same_holder.level = history->level;
}

void same_holder_sample(meter_history *history, amount net) {
    same_holder *left_out = &history->same_holder;
    if (!left_out->is_found) {
        return;
    }
    amount level = left_out->is_whole_meter ? net : (amount){0, 0};
    for (const stack_series *each = history->stacks; each; each = each->next) {
        level = each->has_items ? amount_plus(level, each->held) : level;
    }
    amount gain = amount_minus(level, left_out->level);
    left_out->level = level;
    left_out->gained = amount_plus(left_out->gained, gain);
    left_out->squares += (double)gain.size * (double)gain.size;
    left_out->samples++;
    left_out->samples_at_last_gain =
        gain.size > 0 ? left_out->samples : left_out->samples_at_last_gain;
}

bool same_holder_grows(const meter_history *history) {
    const same_holder *left_out = &history->same_holder;
    return left_out->is_found && left_out->samples - left_out->samples_at_last_gain < QUICK_LOOK &&
           (left_out->samples < QUICK_LOOK || left_out->gained.size > 0);
}

void same_holder_take_back(meter_history *history, uint64_t samples) {
    history->same_holder = (same_holder){.taken_back_at = samples};
    for (stack_series *each = history->stacks; each; each = each->next) {
        if (each->left_out_at) {
            each->is_left_out = each->is_final = each->has_items = false;
            each->left_out_at = 0;
        }
    }
}

bool same_holder_is_settled(const meter_history *history, const plan *plan, uint64_t iterations) {
    const same_holder *left_out = &history->same_holder;
    if (left_out->taken_back_at && !plan_is_over(plan, iterations)) {
        /* So that the stretch that decides it lies after that. */
        return plan_samples(plan, iterations) >= 3 * left_out->taken_back_at;
    }
    double sum = (double)left_out->gained.size, error = LARGEST_ERROR * sum;
    return !same_holder_grows(history) ||
           plan_samples(plan, iterations) >= plan_flagging_look(plan) ||
           (left_out->samples >= FEWEST_GAINS &&
            left_out->squares - sum * sum / (double)left_out->samples <= error * error);
}

static void divide(amount gained, uint64_t samples, double growth[FIELDS]) {
    growth[FIELD_SIZE] = samples ? (double)gained.size / (double)samples : 0;
    growth[FIELD_COUNT] = samples ? (double)gained.count / (double)samples : 0;
}

void same_holder_meter_growth(const meter_history *history, double growth[FIELDS]) {
    divide(history->same_holder.gained, history->same_holder.samples, growth);
}

bool same_holder_growth(const meter_history *history, const stack_series *of_stack,
                        uint64_t iterations, double growth[FIELDS]) {
    double items[FIELDS];
    same_holder_meter_growth(history, items);
    divide(amount_minus(of_stack->held, of_stack->held_then), iterations - of_stack->left_out_at,
           growth);
    return of_stack->left_out_at &&
           growth[FIELD_SIZE] > (of_stack->has_items ? 0 : ROOM_FOR_ITEM * items[FIELD_COUNT]);
}
