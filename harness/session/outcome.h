/* One loop's result, as the result file and the terminal present it. */
#ifndef LEAKLOOP_SESSION_OUTCOME_H
#define LEAKLOOP_SESSION_OUTCOME_H

#include "explain/cause.h"
#include "model/exemptions.h"
#include "session/inspection.h"
#include "session/remarks/remarks.h"
#include "session/timeline.h"

typedef struct outcome {
    const char *name, *run_id;
    label *labels;
    int64_t started; /* microseconds since 1970 */
    double seconds;
    decision decision;
    text explanation; /* for people, where there is no finding to speak for itself */
    bool expects_leak;
    exemptions exemptions;
    text unsettled; /* beside a leak, as unsettled_list() gives it */
    finding *findings;
    finding *suspects; /* what was growing, in a loop that has no verdict */
    cause *causes;     /* of whichever of those there are, once it is over */
    arena arena;       /* of those three */
    struct {
        finding *findings;
        cause *causes;
        arena arena;
    } graph; /* for graphs.h */
    remarks remarks;
    const timeline *timeline;   /* NULL unless it is a watch */
    const char *kept_in;        /* the result file, unless it goes when the command ends */
    const meter_state *growing; /* a meter whose growth is allowed or unsettled, or NULL */
    session session;
} outcome;

static inline uint64_t judged_iterations(const session *session) {
    return plan_samples(&session->plan, session->iterations);
}

/* Whether `leakloop run` has it pass inside the program. */
bool outcome_is_excused(const outcome *outcome);

/* Whichever list there is. */
static inline finding *outcome_growth(const outcome *outcome) {
    return outcome->findings ? outcome->findings : outcome->suspects;
}

/* What one pattern has suppressed on one meter. */
typedef struct suppressed_growth {
    amount total;
    double per_iteration;
} suppressed_growth;

suppressed_growth suppressed_by(const suppression *pattern, const meter_state *state,
                                const session *session);

/* NULL if the meter does not measure. */
meter_state *state_of(const session *session, const meter *meter);

static inline meter_state *heap_state_of(const session *session) {
    return state_of(session, &heap_meter);
}

/* Of those that are judged, by its latest assessment. */
meter_state *worst_state_of(const session *session);

/* Of garbage. A young one is of what has been made since the first step. _library.py mirrors it. */
typedef enum collection { COLLECT_NOTHING, COLLECT_YOUNG, COLLECT_ALL } collection;

/* What a driver may know beyond the meters. Starts as {0}. */
typedef struct driver_knowledge {
    /* The length of the longest container that is filling room which it had already, or 0. */
    int64_t (*filling_container)(const session *session);
    fact_lister *list_facts;
    void (*find_holders)(void);
    void (*clear_garbage)(collection collection); /* for a watch */
} driver_knowledge;

/* Decides the outcome if the samples so far allow it. Suspects the meters that may be growing. */
void outcome_look(outcome *outcome, const driver_knowledge *driver);

bool outcome_has_suspects(const outcome *outcome);

/* Lists, from `arena`, the meters that are growing. */
void outcome_list_suspects(outcome *outcome, bool with_sites, arena *arena);

/* For the accused meters: the first while they still run, the second once holders are known. */
void outcome_list_targets(outcome *outcome);
void outcome_find_causes(outcome *outcome);

/* Does both, and finds the holders, in the middle of a run. */
void outcome_explain(outcome *outcome, const driver_knowledge *driver);

/* For a graph that a driver has seen grow, which `words` tell of. The meters say only by how much.
 * It is clean if that is allowed or suppressed. */
void outcome_flag_graph(outcome *outcome, const char *words);

/* Decides a watch as it stands. */
void outcome_decide_so_far(outcome *outcome);

/* From now on, takes stacks for those meters. */
void outcome_trace_suspects(outcome *outcome);

/* Decides the outcome if a meter has reached its cap. */
void outcome_check_caps(outcome *outcome);

/* For a decided outcome: it is a leak if a meter has gone past the limit of the peak. That waits
 * for the end, so that a high peak hides no growth. */
void outcome_check_peaks(outcome *outcome);

/* Sets the verdict, and returns the emptied text in which to explain it. */
text *outcome_decide(outcome *outcome, decision decision);

/* The same as outcome_decide() for an error, which voids any findings. */
text *outcome_fail(outcome *outcome, const char *reason);

#endif
