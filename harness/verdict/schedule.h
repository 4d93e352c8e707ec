/* The one schedule: when a loop is judged, and which of its samples matter. `iterations` counts all
 * that have run, and `samples` only those after the warm-up. */
#ifndef LEAKLOOP_VERDICT_SCHEDULE_H
#define LEAKLOOP_VERDICT_SCHEDULE_H

#include <leakloop.h>

/* Every length below is for this horizon, and stretches with a wider one. */
enum { BASE_HORIZON = 100, FIRST_LOOK = 128, CONVICTING_LOOK = 1024, LAST_LOOK = 4096 };

/* The age, in iterations, from which a block is past any sawtooth or batch. */
enum { OLD_AGE = 256 };

/* What lazy imports and first calls make is there by now, before any sample that is judged flat. */
enum { START_UP = 16 };

typedef struct plan {
    uint64_t stretch;      /* the horizon, in units of BASE_HORIZON */
    uint64_t fixed_length; /* 0 for an adaptive loop */
    uint64_t warmup;
    double allowed_growth, time_limit;
} plan;

plan plan_for(const leakloop_options *options);

uint64_t plan_length(const plan *plan);

static inline uint64_t plan_samples(const plan *plan, uint64_t iterations) {
    return iterations > plan->warmup ? iterations - plan->warmup : 0;
}

static inline bool plan_is_over(const plan *plan, uint64_t iterations) {
    return plan_samples(plan, iterations) >= plan_length(plan);
}

/* The rarest recurrence that is to be caught. */
static inline uint64_t plan_full_horizon(const plan *plan) { return BASE_HORIZON * plan->stretch; }

/* With these widths the first look falls on a whole number of buckets per window. */
static inline uint64_t plan_bucket_width(const plan *plan) {
    return plan->fixed_length ? 1 : plan->stretch;
}

/* The first number of samples above `samples` at which to judge. */
uint64_t plan_next_look(const plan *plan, uint64_t samples);

/* The rarest recurrence that a clean verdict after `samples` rules out. */
uint64_t plan_horizon(const plan *plan, uint64_t samples);

/* The fewest iterations after which a meter that grows, or one that is flat, can have a verdict. */
uint64_t plan_iterations_needed(const plan *plan, bool is_growing);

/* Whether a loop with this horizon ran for long enough to convict a leak by its shape. */
bool plan_could_convict(double samples, double horizon);

/* The verdict goes by the lowest sample of each window, so it is enough that the first is exact. */
bool plan_starts_window(const plan *plan, uint64_t iterations);

/* For a driver that has costly ways to make a sample exact, as Python has: what the sample after so
 * many iterations is good for. _library.py mirrors these. */
enum {
    OCCASION_GROWING = 1,       /* stacks are being taken in earnest */
    OCCASION_VERDICT_NEAR = 2,  /* the growth may soon be convicted */
    OCCASION_WINDOW_ENDS = 4,   /* one exact sample here makes the floor of a whole window exact */
    OCCASION_START_UP_ENDS = 8, /* or its first iteration does */
    OCCASION_AFTER_START_UP = 16, /* the first sample beyond it */
    OCCASION_REHEARSAL = 32,      /* the next iteration is the one in which to try out blame */
};

typedef enum suspicion {
    SUSPICION_NONE,
    SUSPICION_NOISE,  /* the level moves, so a leak could be hiding: worth stacks that are cheap */
    SUSPICION_GROWTH, /* worth stacks at any cost */
} suspicion;

unsigned plan_occasion(const plan *plan, uint64_t iterations, suspicion suspicion);

#endif
