#include "verdict/schedule.h"

#include "verdict/floors.h"

/* A shape needs its windows, after a start-up that is as long. */
enum { FEWEST_TO_FLAG = 2 * WINDOWS };

plan plan_for(const leakloop_options *options) {
    uint64_t horizon = options->horizon ? options->horizon : BASE_HORIZON;
    plan plan = {.stretch = (horizon + BASE_HORIZON - 1) / BASE_HORIZON,
                 .fixed_length = options->iterations,
                 .warmup = options->warmup,
                 .allowed_growth = options->allowed_growth,
                 .peak_limit = options->peak_limit,
                 .time_limit = options->time_limit,
                 .patience = options->iterations ? 0 : options->patience,
                 .mode = options->quick && !options->iterations ? MODE_QUICK : MODE_THOROUGH};
    if (policy_of(&plan)->misses_rare_growth) {
        /* Each of its samples counts, so all that a wider horizon gives it is patience. */
        plan.patience = plan_patience(&plan);
        plan.stretch = 1;
    }
    return plan;
}

plan plan_for_watch(const leakloop_options *options) {
    return (plan){.stretch = 1,
                  .warmup = options->warmup,
                  .allowed_growth = options->allowed_growth,
                  .patience = options->patience,
                  .mode = MODE_WATCH,
                  .last_step = options->iterations ? options->warmup + options->iterations : 0};
}

/* A watch's clock ticks this often while the run doubles, so 15 bits last for any run. */
enum { TICKS_PER_DOUBLING = 512 };

uint64_t plan_clock(const plan *plan, uint64_t iterations) {
    uint64_t halvings = 0;
    while (policy_of(plan)->program_is_in_charge &&
           iterations >> halvings >= 2UL * TICKS_PER_DOUBLING) {
        halvings++;
    }
    return halvings * TICKS_PER_DOUBLING + (iterations >> halvings) / plan->stretch;
}

uint64_t plan_iteration_at(const plan *plan, uint64_t time) {
    if (!policy_of(plan)->program_is_in_charge || time < 2UL * TICKS_PER_DOUBLING) {
        return time * plan->stretch;
    }
    uint64_t halvings = time / TICKS_PER_DOUBLING - 1;
    return ((time - halvings * TICKS_PER_DOUBLING + 1) << halvings) - 1;
}

static uint64_t lesser(uint64_t a, uint64_t b) { return a < b ? a : b; }
static uint64_t greater(uint64_t a, uint64_t b) { return a > b ? a : b; }

/* With four to a doubling, they come at 4, 5, 6, 7, 8, 10, 12... times the stretch. */
static uint64_t look_from(const plan *plan, uint64_t samples) {
    uint64_t look = plan->stretch;
    for (uint64_t step = plan->stretch; look < samples; look += step) {
        step *= look == 2 * step * policy_of(plan)->looks_per_doubling ? 2 : 1;
    }
    return look;
}

uint64_t plan_flagging_look(const plan *plan) {
    return look_from(plan, greater(2 * plan_patience(plan), FEWEST_TO_FLAG * plan->stretch));
}

uint64_t plan_settled_look(const plan *plan) {
    return greater(plan_flagging_look(plan),
                   plan_flagging_look(&(struct plan){.stretch = plan->stretch}));
}

uint64_t plan_length(const plan *plan) {
    if (policy_of(plan)->program_is_in_charge) {
        return UINT64_MAX;
    }
    /* Growth that is unsure at the flagging look gets two more doublings. */
    return plan->fixed_length ? plan->fixed_length
                              : greater(LAST_LOOK * plan->stretch, 4 * plan_flagging_look(plan));
}

static uint64_t first_verdict(const plan *plan) {
    return lesser(plan_flagging_look(plan), plan_length(plan));
}

/* A short patience or a fixed length brings them forward. */
uint64_t plan_blaming_look(const plan *plan) {
    return lesser(policy_of(plan)->blaming_look * plan->stretch, first_verdict(plan) / 4);
}

uint64_t plan_first_look(const plan *plan) {
    return lesser(policy_of(plan)->first_look * plan->stretch, first_verdict(plan) / 4);
}

uint64_t plan_next_look(const plan *plan, uint64_t samples) {
    uint64_t for_graphs = GRAPH_STEPS / 2;
    while (for_graphs <= samples) {
        for_graphs *= 2;
    }
    return samples < plan_first_look(plan)
               ? lesser(for_graphs, plan_first_look(plan))
               : lesser(look_from(plan, samples + 1), plan_length(plan));
}

bool plan_is_milestone(const plan *plan, uint64_t samples) {
    uint64_t milestone = plan_blaming_look(plan);
    while (milestone < samples) {
        milestone = look_from(plan, 2 * milestone);
    }
    return milestone == samples;
}

static uint64_t default_flagging_look(void) { return plan_flagging_look(&(plan){.stretch = 1}); }

uint64_t plan_horizon(const plan *plan, uint64_t samples) {
    if (policy_of(plan)->misses_rare_growth) {
        return 1;
    }
    if (policy_of(plan)->goes_by_drift) {
        return samples / 4; /* It takes three leaps. */
    }
    if (!plan->fixed_length && samples >= FIRST_LOOK * plan->stretch) {
        return plan_full_horizon(plan);
    }
    return samples * BASE_HORIZON / default_flagging_look();
}

bool plan_could_flag(double samples, double horizon) {
    double needed = (double)default_flagging_look();
    return samples >= needed && samples >= needed * (horizon / BASE_HORIZON);
}

uint64_t plan_iterations_needed(const plan *plan, bool is_growing) {
    uint64_t if_flat = policy_of(plan)->first_pass * plan->stretch;
    uint64_t adaptive = is_growing ? plan_flagging_look(plan) : if_flat;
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
    uint64_t judged_at =
        greater(earlier, policy_of(plan)->misses_rare_growth ? 0 : first_verdict(plan));
    uint64_t window = greater(1, lesser(FIRST_LOOK, judged_at) / WINDOWS);
    return earlier % window == 0 && earlier % width == 0;
}

static bool is_verdict_near(const plan *plan, uint64_t samples, suspicion suspicion) {
    return samples >= (plan->fixed_length ? plan->fixed_length : first_verdict(plan)) &&
           plan_next_look(plan, samples - 1) == samples &&
           suspicion >= (samples == plan_length(plan) ? SUSPICION_NOISE : SUSPICION_GROWTH);
}

unsigned plan_occasion(const plan *plan, uint64_t iterations, suspicion suspicion) {
    uint64_t samples = plan_samples(plan, iterations);
    uint64_t window = first_verdict(plan) / WINDOWS;
    return (suspicion == SUSPICION_GROWTH ? OCCASION_GROWING : 0) |
           (is_verdict_near(plan, samples, suspicion) ? OCCASION_VERDICT_NEAR : 0) |
           (samples > 0 && samples % window == 0 ? OCCASION_WINDOW_ENDS : 0) |
           (iterations == 1 || iterations == START_UP ? OCCASION_START_UP_ENDS : 0) |
           (iterations == START_UP + 1 ? OCCASION_AFTER_START_UP : 0);
}
