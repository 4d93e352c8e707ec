/* From the meters' histories to the verdict on a loop. */
#ifndef LEAKLOOP_VERDICT_DECISION_H
#define LEAKLOOP_VERDICT_DECISION_H

#include "verdict/attribution.h"

typedef struct decision {
    leakloop_verdict verdict;
    const char *reason; /* one word, for programs; NULL while the loop is undecided */
} decision;

/* What a meter amounts to, from the best to the worst. */
typedef enum status { FLAT, BOUNDED, ALLOWED, UNDECIDED, FLAGGED } status;

typedef struct assessment {
    status status;
    suspicion suspicion; /* that is called for from now on */
    const char *reason;  /* these two are set for a leak verdict */
    attribution attribution;
    bool is_excused;    /* by the allowance */
    bool is_unfreeable; /* flagged by its structure, and not by counts */
} assessment;

/* Judges one meter after so many iterations: at a look, or at once if it has reached its cap. */
void assess(assessment *assessment, const meter_history *history, const plan *plan,
            uint64_t iterations);

/* What a growing graph would amount to if it were wasted. Returns false if that is no leak, since
 * it is suppressed or allowed. */
bool assess_graph(assessment *assessment, const meter_history *history, const plan *plan);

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

/* For a look at which no meter is flagged. A container that is filling room which it had already
 * can look flat for longer than the horizon, and keeps the loop from being clean. */
decision decide_on_look(status worst, bool has_filling_container, const plan *plan,
                        uint64_t iterations);

/* For a loop that is still undecided after so many seconds. */
decision decide_on_time(const plan *plan, double seconds);

/* Whether a meter without a verdict is worth naming, and what is said of it then. */
bool is_suspect(const meter_history *history);
void assess_suspect(assessment *assessment, const meter_history *history, bool with_stacks);

/* Stacks for the suspects have to be taken well before the time runs out. */
static inline bool time_runs_short(const plan *plan, double seconds) {
    return plan->time_limit && seconds >= plan->time_limit / 4;
}

/* Growth that is allowed or suppressed fills containers too, a fixed length cannot be put off,
 * and a quick loop goes by what shows. */
static inline bool heeds_containers(const plan *plan, bool has_suppressions) {
    return !plan->fixed_length && !plan->is_quick && !plan->allowed_growth && !has_suppressions;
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
    const char *clean_reason; /* if this rank's latest look found it clean */
} ranks;

/* `may_go_on` says that the decision came from a look, and not the last. The largest vote wins. */
int ranks_vote(ranks *ranks, decision own, bool has_looked, bool may_go_on);

/* What becomes of this rank's decision, given the winning vote or a negative number. */
decision ranks_decide(const ranks *ranks, decision own, int winner);

#endif
