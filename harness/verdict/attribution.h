/* How fast a convicted meter grows, and which stacks are to blame. */
#ifndef LEAKLOOP_VERDICT_ATTRIBUTION_H
#define LEAKLOOP_VERDICT_ATTRIBUTION_H

#include "verdict/dossier.h"

enum { MAX_SITES = 32 };

typedef struct share {
    double growth[FIELDS];
    const trail *trail;
} share;

typedef struct attribution {
    double growth[FIELDS];   /* per iteration */
    share shares[MAX_SITES]; /* the fastest first */
    size_t count;
} attribution;

void attribute(attribution *attribution, const dossier *dossier, const plan *plan,
               uint64_t iterations);

/* The same for a meter that its structure convicts, by the recent growth of the doomed stacks. */
void attribute_doom(attribution *attribution, const dossier *dossier);

/* The same for a meter that has no verdict, by its recent growth alone. */
void attribute_suspicion(attribution *attribution, const dossier *dossier, bool with_stacks);

#endif
