#include "verdict/schedule.h"

#include "verdict/shape.h"

/* Given time it is not the first, which may compile for long. */
enum { REHEARSAL = 2 };

plan plan_for(const leakloop_options *options) {
    uint64_t horizon = options->horizon ? options->horizon : BASE_HORIZON;
    return (plan){(horizon + BASE_HORIZON - 1) / BASE_HORIZON, options->iterations, options->warmup,
                  options->allowed_growth, options->time_limit};
}

static uint64_t at_most(uint64_t length, const plan *plan) {
    return plan_length(plan) < length ? plan_length(plan) : length;
}

uint64_t plan_length(const plan *plan) {
    return plan->fixed_length ? plan->fixed_length : LAST_LOOK * plan->stretch;
}

uint64_t plan_next_look(const plan *plan, uint64_t samples) {
    uint64_t length = plan_length(plan), first = FIRST_LOOK * plan->stretch;
    /* A short fixed run looks early, so that there is time left to take stacks. */
    uint64_t early = length / 4;
    if (early < first && samples < early) {
        return early;
    }
    uint64_t look = first;
    for (uint64_t step = first / 4; look <= samples; look += step) {
        step *= look == 8 * step ? 2 : 1;
    }
    return look < length ? look : length;
}

uint64_t plan_horizon(const plan *plan, uint64_t samples) {
    if (!plan->fixed_length && samples >= FIRST_LOOK * plan->stretch) {
        return plan_full_horizon(plan);
    }
    return samples * BASE_HORIZON / CONVICTING_LOOK;
}

bool plan_could_convict(double samples, double horizon) {
    return samples >= CONVICTING_LOOK && samples >= CONVICTING_LOOK * (horizon / BASE_HORIZON);
}

uint64_t plan_iterations_needed(const plan *plan, bool is_growing) {
    uint64_t adaptive = (is_growing ? CONVICTING_LOOK : FIRST_LOOK) * plan->stretch;
    return plan->warmup + (plan->fixed_length ? plan->fixed_length : adaptive);
}

bool plan_starts_window(const plan *plan, uint64_t iterations) {
    if (iterations <= plan->warmup) {
        return false;
    }
    uint64_t earlier = iterations - plan->warmup - 1, width = plan_bucket_width(plan);
    while (earlier > width * SERIES_BUCKETS) {
        width *= 2; /* as a series does when it is full */
    }
    return earlier % (at_most(FIRST_LOOK, plan) / SHAPE_WINDOWS) == 0 && earlier % width == 0;
}

/* The look at a quarter of the way finds what has died of the objects that a driver froze. */
static bool is_verdict_near(const plan *plan, uint64_t samples, uint64_t first_verdict,
                            suspicion suspicion) {
    bool is_telling = samples >= first_verdict ||
                      (samples >= first_verdict / 4 && samples < first_verdict / 4 * 5 / 4);
    return is_telling && plan_next_look(plan, samples - 1) == samples &&
           suspicion >= (samples == plan_length(plan) ? SUSPICION_NOISE : SUSPICION_GROWTH);
}

unsigned plan_occasion(const plan *plan, uint64_t iterations, suspicion suspicion) {
    uint64_t samples = plan_samples(plan, iterations);
    uint64_t first_verdict = at_most(CONVICTING_LOOK * plan->stretch, plan);
    /* In a short loop even the first samples count towards the verdict. */
    uint64_t rehearsal = plan_length(plan) < CONVICTING_LOOK ? 0 : REHEARSAL;
    bool ends_window = samples > 0 && samples % (first_verdict / SHAPE_WINDOWS) == 0;
    return (suspicion == SUSPICION_GROWTH ? OCCASION_GROWING : 0) |
           (is_verdict_near(plan, samples, first_verdict, suspicion) ? OCCASION_VERDICT_NEAR : 0) |
           (ends_window ? OCCASION_WINDOW_ENDS : 0) |
           (iterations == 1 || iterations == START_UP ? OCCASION_START_UP_ENDS : 0) |
           (iterations == START_UP + 1 ? OCCASION_AFTER_START_UP : 0) |
           (iterations == rehearsal ? OCCASION_REHEARSAL : 0);
}
