/* The one schedule: when a loop is judged, and which of its samples matter. `iterations` counts all
 * that have run, and `samples` only those after the warm-up. */
#ifndef LEAKLOOP_VERDICT_SCHEDULE_H
#define LEAKLOOP_VERDICT_SCHEDULE_H

#include "verdict/policy.h"

#include <leakloop.h>

/* The promise by default. A wider horizon stretches the looks, the patience and OLD_AGE alike. */
enum { BASE_HORIZON = 100 };

/* The first look comes after one whole horizon, and the last when a leak that rare has recurred
 * often enough to be sure of it. */
enum { FIRST_LOOK = 128, LAST_LOOK = 4096 };

/* The age, in iterations, from which a block is past any sawtooth or batch. */
enum { OLD_AGE = 256 };

/* So many equal samples are the least that a quick loop takes for flat. */
enum { QUICK_LOOK = 4 };

/* What lazy imports and first calls make is there by now, before any sample that is judged flat.
 * _library.py mirrors it. */
enum { START_UP = 16 };

typedef struct plan {
    uint64_t stretch;      /* the horizon, in units of BASE_HORIZON */
    uint64_t fixed_length; /* 0 for an adaptive loop */
    uint64_t warmup;
    double allowed_growth, time_limit;
    uint64_t peak_limit; /* or 0 */
    uint64_t patience;   /* 0 for that of the horizon */
    mode mode;
    uint64_t last_step; /* of a watch, or 0 */
} plan;

plan plan_for(const leakloop_options *options);
plan plan_for_watch(const leakloop_options *options);

static inline const policy *policy_of(const plan *plan) { return &policies[plan->mode]; }

/* Blocks have room for only so many different births, so their clock ticks more rarely in a long
 * loop. The second gives the iteration at which it shows `time`: the first, or in a watch the last.
 */
uint64_t plan_clock(const plan *plan, uint64_t iterations);
uint64_t plan_iteration_at(const plan *plan, uint64_t time);

/* UINT64_MAX if the program is in charge. */
uint64_t plan_length(const plan *plan);

static inline uint64_t plan_samples(const plan *plan, uint64_t iterations) {
    return iterations > plan->warmup ? iterations - plan->warmup : 0;
}

static inline bool plan_is_over(const plan *plan, uint64_t iterations) {
    return plan_samples(plan, iterations) >= plan_length(plan);
}

/* The rarest recurrence that a thorough loop is to catch. */
static inline uint64_t plan_full_horizon(const plan *plan) { return BASE_HORIZON * plan->stretch; }

static inline uint64_t plan_patience(const plan *plan) {
    return plan->patience ? plan->patience : policy_of(plan)->patience * plan->stretch;
}

/* With these widths the first look falls on a whole number of buckets per window. */
static inline uint64_t plan_bucket_width(const plan *plan) {
    return plan->fixed_length ? 1 : plan->stretch;
}

/* A graph counts once it has grown for so many steps. */
enum { GRAPH_STEPS = 16 };

/* The looks before this one, from half of GRAPH_STEPS on, are only for graphs. */
uint64_t plan_first_look(const plan *plan);

/* The first number of samples above `samples` at which to judge. */
uint64_t plan_next_look(const plan *plan, uint64_t samples);

/* The first look at which counts can show a leak: whatever filled within the patience has then
 * stood still for as long again. */
uint64_t plan_flagging_look(const plan *plan);

/* The same, but no sooner than by default: however short the patience, it takes that long for noise
 * to hide no leak. */
uint64_t plan_settled_look(const plan *plan);

/* The first look at which a loop that is not flat has stacks taken. */
uint64_t plan_blaming_look(const plan *plan);

/* From the blaming look on, those at which the run has doubled. They may do costly work. */
bool plan_is_milestone(const plan *plan, uint64_t samples);

/* The rarest recurrence that a clean verdict after `samples` rules out. */
uint64_t plan_horizon(const plan *plan, uint64_t samples);

/* The fewest iterations after which a meter that grows, or one that is flat, can have a verdict. */
uint64_t plan_iterations_needed(const plan *plan, bool is_growing);

/* Whether a loop with this horizon ran for long enough to flag a leak by its shape. */
bool plan_could_flag(double samples, double horizon);

/* Whether to take stacks for the peak within the next iteration. That is slow, so without a limit
 * it is done only in iterations 1, 7, 15, 31... */
static inline bool plan_watches_peak(const plan *plan, uint64_t iterations) {
    return plan->peak_limit || (((iterations + 2) & (iterations + 1)) == 0 && iterations != 2);
}

/* The verdict goes by the lowest sample of each window, so it is enough that the first is exact. */
bool plan_starts_window(const plan *plan, uint64_t iterations);

/* For a driver that has costly ways to make a sample exact, as Python has: what the sample after so
 * many iterations is good for. _library.py mirrors these. */
enum {
    OCCASION_GROWING = 1,       /* stacks are being taken in earnest */
    OCCASION_VERDICT_NEAR = 2,  /* the growth may soon be flagged */
    OCCASION_WINDOW_ENDS = 4,   /* one exact sample here makes the floor of a whole window exact */
    OCCASION_START_UP_ENDS = 8, /* or its first iteration does */
    OCCASION_AFTER_START_UP = 16, /* the first sample beyond it */
};

typedef enum suspicion {
    SUSPICION_NONE,
    SUSPICION_NOISE,  /* the level moves, so a leak could be hiding: worth stacks that are cheap */
    SUSPICION_GROWTH, /* worth stacks at any cost */
} suspicion;

unsigned plan_occasion(const plan *plan, uint64_t iterations, suspicion suspicion);

#endif
