/* The ruling on one meter's samples. Pure functions, like all of this folder; see
 * docs/contributing/verdict.md.
 */
#ifndef LEAKLOOP_VERDICT_RULE_H
#define LEAKLOOP_VERDICT_RULE_H

#include "verdict/evidence.h"
#include "verdict/rate.h"
#include "verdict/shape.h"

typedef enum ruling {
    RULING_FLAT,      /* clean: nothing at all is retained */
    RULING_BOUNDED,   /* clean: the level moves, but not upward */
    RULING_UNDECIDED, /* needs more samples; inconclusive at the last look */
    RULING_STAIR,     /* a leak */
    RULING_STEADY,    /* a leak */
} ruling;

ruling rule_on(const evidence *evidence, const plan *plan);

/* Whether the part, by itself, would keep the meter from being clean. */
bool rule_doubts(const evidence *evidence, const part *part, const plan *plan);

suspicion rule_suspects(const evidence *evidence, const plan *plan);

/* The growth per iteration of the total that shows it most clearly. `exact` says that this total is
 * steady, so the figure can be trusted. */
double rule_total_growth(const evidence *evidence, const plan *plan, field field, bool *exact);

/* Whether a part has a share in a leak, and if so how large. `proven` asks for as much as a
 * conviction would. */
bool rule_blames(const part *part, const plan *plan, bool proven, double growth[FIELDS]);

#endif
