/* From the meters' dossiers to the verdict on a loop. */
#ifndef LEAKLOOP_VERDICT_DECISION_H
#define LEAKLOOP_VERDICT_DECISION_H

#include "verdict/attribution.h"

typedef struct decision {
    leakloop_verdict verdict;
    const char *reason; /* one word, for programs; NULL while the loop is undecided */
} decision;

/* What a meter amounts to, from the best to the worst. */
typedef enum standing { FLAT, BOUNDED, ALLOWED, UNDECIDED, CONVICTED } standing;

typedef struct hearing {
    standing standing;
    suspicion suspicion; /* that is called for from now on */
    const char *reason;  /* these two are set for a conviction */
    attribution attribution;
} hearing;

/* Judges one meter after so many iterations: at a look, or at once if it has reached its cap. */
void hear(hearing *hearing, const dossier *dossier, const plan *plan, uint64_t iterations);

/* For a look at which no meter is convicted. A container that is filling room which it had already
 * can look flat for longer than the horizon, and keeps the loop from being clean. */
decision decide_on_look(standing worst, bool has_filling_container, const plan *plan,
                        uint64_t iterations);

/* For a loop that is still undecided after so many seconds. */
decision decide_on_time(const plan *plan, double seconds);

/* Whether a meter without a verdict is worth naming. If so, `hearing` has its attribution. */
bool suspect(hearing *hearing, const dossier *dossier);

/* Stacks for the suspects have to be taken well before the time runs out. */
static inline bool time_runs_short(const plan *plan, double seconds) {
    return plan->time_limit && seconds >= plan->time_limit / 4;
}

/* For a loop that is being closed. Returns `so_far` if that stands. */
decision decide_at_close(decision so_far, bool expects_leak);

/* Growth that is allowed or suppressed fills containers too, and a fixed length cannot be put off.
 */
static inline bool heeds_containers(const plan *plan, bool has_suppressions) {
    return !plan->fixed_length && !plan->allowed_growth && !has_suppressions;
}

/* A container is filling while it gains this many items in every span of so many iterations. With 0
 * the span is too short to tell. */
static inline int64_t items_of_a_filling_container(const plan *plan, uint64_t iterations) {
    return (int64_t)(iterations / plan_full_horizon(plan));
}

#endif
