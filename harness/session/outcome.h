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
    reason reason;    /* NO_REASON until it is decided */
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
    arena same_holder_arena;
    remarks remarks;
    const timeline *timeline;   /* NULL unless it is a watch */
    const char *test;           /* the source of an audit's scenario, or NULL */
    int changes;                /* of that scenario */
    const char *kept_in;        /* the result file, unless it goes when the command ends */
    const meter_state *growing; /* a meter whose growth is allowed or unsettled, or NULL */
    session session;
} outcome;

static inline uint64_t judged_iterations(const session *session) {
    return plan_samples(&session->plan, session->iterations);
}

static inline leakloop_verdict outcome_verdict(const outcome *outcome) {
    return verdict_for(outcome->reason);
}

/* Whether `leakloop run` has it pass inside the program. */
bool outcome_is_excused(const outcome *outcome);

/* Those that a watch may still retract, or NULL. */
static inline finding *open_findings(const outcome *outcome) {
    return outcome->findings != outcome->graph.findings ? outcome->findings : NULL;
}

static inline double flagged_pace(const outcome *outcome, const meter *meter) {
    const finding *open = finding_for(open_findings(outcome), meter);
    return open ? open->growth[FIELD_SIZE] : 0;
}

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

static inline status worst_status(const session *session) {
    return worst_state_of(session)->assessment.status;
}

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

/* The first meter after `previous` that is growing without a verdict. Begin with NULL. */
meter_state *next_suspect(const session *session, const meter_state *previous);

/* Whether it only counts the filling of a table for what other meters gain. */
bool is_table_of_others(const meter_state *state, const session *session);

/* Lists, from `arena`, the meters that are growing. */
void outcome_list_suspects(outcome *outcome, bool with_sites, arena *arena);

/* For the meter's assessment. */
void outcome_add_finding(outcome *outcome, const meter_state *state);

/* For the accused meters: the first while they still run, the second once holders are known. */
void outcome_list_targets(outcome *outcome);
void outcome_find_causes(outcome *outcome);

/* Does both, and finds the holders, in the middle of a run. */
void outcome_explain(outcome *outcome, const driver_knowledge *driver);

/* Both set the reason, and return the text that explains it, with whatever the reason and the
 * meters say by themselves. The second is for an error, which voids any findings. */
text *outcome_decide(outcome *outcome, reason reason);
text *outcome_fail(outcome *outcome, reason reason);

#endif
