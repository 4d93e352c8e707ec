/* From the meters' histories to the verdict on a loop. */
#ifndef LEAKLOOP_VERDICT_DECISION_H
#define LEAKLOOP_VERDICT_DECISION_H

#include "verdict/attribution.h"

/* What a meter amounts to, from the best to the worst. */
typedef enum status { FLAT, BOUNDED, ALLOWED, UNDECIDED, FLAGGED } status;

typedef struct assessment {
    status status;
    suspicion suspicion; /* that is called for from now on */
    reason reason;       /* these two are set for a leak verdict */
    attribution attribution;
    bool is_excused;    /* by the allowance */
    bool is_unfreeable; /* flagged by its structure, and not by counts */
} assessment;

/* Judges one meter after so many iterations: at a look, or at once if it has reached its cap.
 * `flagged_pace` is the growth for which a watch has the meter flagged, or 0. */
void assess(assessment *assessment, const meter_history *history, const plan *plan,
            uint64_t iterations, double flagged_pace);

/* What a growing graph would amount to if it were wasted. Returns false if that is no leak, since
 * it is suppressed or allowed. */
bool assess_graph(assessment *assessment, const meter_history *history, const plan *plan);

/* For a graph that the driver has seen grow, so that the heap says only by how much. It is clean if
 * that is allowed or suppressed. `history` is NULL if the heap is not measured. */
reason assess_reported_graph(assessment *assessment, const meter_history *history, const plan *plan,
                             bool has_suppressions);

/* Whether the stack is gaining blocks, by the policy's test of a trend. */
bool is_gaining(const stack_series *of_stack, const plan *plan);

/* For a flagged meter: whether the stack is neither to blame nor at rest. */
bool is_unsettled(const stack_series *of_stack, const assessment *assessment,
                  const meter_history *history, const plan *plan);

/* What leaks is often kept in a table with room to spare. That is no second leak, and stands or
 * falls with the first. These give the items that a meter gains in an iteration, if it is not at
 * rest, and whether so many account for the filling of reserves. */
double items_gained(const meter_history *history, status status);
bool is_only_their_table(const meter_history *of_reserves, double items);

/* _library.py mirrors these. */
typedef enum inspection_need {
    INSPECTION_NOT_DUE,
    INSPECTION_FOR_FACTS, /* only if the driver knows of objects that make it worth while */
    INSPECTION_NEEDED,
    INSPECTION_OF_GRAPHS, /* needed, and growing autograd graphs are sought too */
} inspection_need;

/* For a look, given the worst status of all meters, and the heap's status and history. */
inspection_need inspection_need_at(status worst, status heap, const meter_history *history,
                                   const plan *plan, uint64_t iterations);

/* For a run of which no meter is flagged. Unless `is_over` it may have no reason yet. A container
 * that is filling room which it had already can look flat for longer than the horizon, and keeps
 * the run from being clean. */
reason decide_on_look(status worst, bool has_filling_container, const plan *plan,
                      uint64_t iterations, bool is_over);

/* For a loop that --only leaves out. It runs once, unless the program has asked for a length. */
reason decide_on_left_out(const plan *plan, uint64_t iterations);

/* For a run that is still undecided after so many seconds. */
reason decide_on_time(const plan *plan, double seconds);

/* For a run that has ended with this reason, or was left without one. */
reason decide_on_end(reason reason, bool expects_leak);

/* What a watch knows beyond its meters may be worse than what they say. */
reason decide_on_watch(reason reason, bool wastes_passes, bool is_out_of_memory);

/* Whether a meter's fault takes its place. One that has lost count also fails any proof that it
 * can see. */
bool yields_to_fault(reason reason);

/* Whether a meter without a verdict is worth naming, and what is said of it then. */
bool is_suspect(const meter_history *history);
void assess_suspect(assessment *assessment, const meter_history *history, bool with_stacks);

/* For a meter whose peak is over the limit. */
void assess_peak(assessment *assessment, int64_t peak);

/* Stacks for the suspects have to be taken well before the time runs out. */
static inline bool time_runs_short(const plan *plan, double seconds) {
    return plan->time_limit && seconds >= plan->time_limit / 4;
}

/* Growth that is allowed or suppressed fills containers too, a fixed length cannot be put off,
 * and a quick loop goes by what shows. */
static inline bool heeds_containers(const plan *plan, bool has_suppressions) {
    return !plan->fixed_length && !policy_of(plan)->misses_rare_growth && !plan->allowed_growth &&
           !has_suppressions;
}

/* A container is filling while it gains this many items in every span of so many iterations. With 0
 * the span is too short to tell. */
static inline int64_t items_of_a_filling_container(const plan *plan, uint64_t iterations) {
    return (int64_t)(iterations / plan_full_horizon(plan));
}

/* Keeps the ranks of one job in step: all stop together, at the first look at which each has a
 * verdict, or as soon as one must. */

/* Starts as {0}. */
typedef struct ranks {
    int vote;
    reason clean_reason; /* if this rank's latest look found it clean */
} ranks;

/* `may_go_on` says that the reason came from a look, and not the last. The largest vote wins. */
int ranks_vote(ranks *ranks, reason own, bool has_looked, bool may_go_on);

/* What becomes of this rank's reason, given the winning vote or a negative number. */
reason ranks_decide(const ranks *ranks, reason own, int winner);

#endif
