/* How fast a convicted meter grows, and which stacks are to blame. */
#ifndef LEAKLOOP_VERDICT_ATTRIBUTION_H
#define LEAKLOOP_VERDICT_ATTRIBUTION_H

#include "verdict/dossier.h"
#include "verdict/refills.h"

/* So many are ranked, and shown. */
enum { MAX_SITES = 32, MAX_TARGETS = 32 };

typedef struct share {
    double growth[FIELDS];
    const trail *trail;
} share;

/* Tests of a stack. The first three are tried in turn, from the strictest to the most lenient. */
typedef enum standard {
    PROVEN,
    RISING,
    HOLDING,
    PROVEN_OR_STEADY,
    RECENT,
    DOOMED,
    DRIFTING,
    DRIFTING_DOOMED,
    SURGING
} standard;

typedef struct inquest {
    const dossier *dossier;
    const plan *plan;
    uint64_t iterations;
    double total[FIELDS];
    standard standard;
} inquest;

typedef struct attribution {
    double growth[FIELDS];   /* per iteration */
    share shares[MAX_SITES]; /* the fastest first */
    size_t count;
    inquest inquest; /* that has chosen them */
    const trail *refillers[MAX_REFILLERS];
} attribution;

/* Whether the stack is to blame, ranked or not. Ask before the next sample. */
bool attribution_blames(const attribution *attribution, share *share);

void attribute(attribution *attribution, const dossier *dossier, const plan *plan,
               uint64_t iterations);

/* The same for a meter that its structure convicts, by the recent growth of the doomed stacks. */
void attribute_doom(attribution *attribution, const dossier *dossier);

/* The same for a meter that has no verdict, by its recent growth alone. */
void attribute_suspicion(attribution *attribution, const dossier *dossier, bool with_stacks);

/* For a watched program: by the stacks that drift, or with `needs_doom` only the doomed among them.
 * `total` is the drift of the whole meter. */
void attribute_drift(attribution *attribution, const dossier *dossier, bool needs_doom,
                     const double total[FIELDS]);

/* The same at the cap, which growth can reach before it shows in a long run's buckets. */
void attribute_surge(attribution *attribution, const dossier *dossier);

#endif
