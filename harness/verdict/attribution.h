/* How fast a flagged meter grows, and which stacks are to blame. */
#ifndef LEAKLOOP_VERDICT_ATTRIBUTION_H
#define LEAKLOOP_VERDICT_ATTRIBUTION_H

#include "verdict/meter_history.h"
#include "verdict/refills.h"

/* So many are ranked, and shown. */
enum { MAX_SITES = 32 };

typedef struct share {
    double growth[FIELDS];
    const stack_series *of_stack;
} share;

/* Tests of a stack. The first three are tried in turn, from the strictest to the most lenient. */
typedef enum criterion {
    PROVEN,
    RISING,
    HOLDING,
    PROVEN_OR_STEADY,
    RECENT,
    UNFREEABLE,
    DRIFTING,
    DRIFTING_UNBOUNDED,
    DRIFTING_UNFREEABLE,
    SURGING,
    GAINING
} criterion;

typedef struct blame_context {
    const meter_history *history;
    const plan *plan;
    uint64_t iterations;
    double total[FIELDS];
    criterion criterion;
} blame_context;

typedef struct attribution {
    double growth[FIELDS];   /* per iteration */
    share shares[MAX_SITES]; /* the fastest first */
    size_t count;
    blame_context context; /* that has chosen them */
    const stack_series *refillers[MAX_REFILLERS];
} attribution;

/* Whether the stack is to blame, ranked or not. Ask before the next sample. */
bool attribution_blames(const attribution *attribution, share *share);

void attribute(attribution *attribution, const meter_history *history, const plan *plan,
               uint64_t iterations);

/* The same for a meter that its structure flags, by the recent growth of the unfreeable stacks. */
void attribute_unfreeable(attribution *attribution, const meter_history *history);

/* The same for a meter that has no verdict, by its recent growth alone. */
void attribute_suspicion(attribution *attribution, const meter_history *history, bool with_stacks);

/* For a meter whose holders are sought early: every stack that has gained anything of late. */
void attribute_gains(attribution *attribution, const meter_history *history);

/* For a watched program, by one of the three criteria of drift. `total` is the drift of the whole
 * meter. */
void attribute_drift(attribution *attribution, const meter_history *history, criterion criterion,
                     const double total[FIELDS]);

/* The same at the cap, which growth can reach before it shows in a long run's buckets. */
void attribute_surge(attribution *attribution, const meter_history *history);

#endif
