/* The judgement on one meter's samples. Pure functions, like all of this folder; see
 * docs/contributing/verdict.md.
 */
#ifndef LEAKLOOP_VERDICT_RULE_H
#define LEAKLOOP_VERDICT_RULE_H

#include "verdict/evidence.h"
#include "verdict/rate.h"
#include "verdict/shape.h"

typedef enum growth_kind {
    GROWTH_FLAT,      /* clean: nothing at all is retained */
    GROWTH_BOUNDED,   /* clean: the level moves, but not upward */
    GROWTH_UNDECIDED, /* needs more samples; inconclusive at the last look */
    GROWTH_STAIR,     /* a leak */
    GROWTH_STEADY,    /* a leak */
} growth_kind;

growth_kind growth_kind_of(const evidence *evidence, const plan *plan);

/* Whether the part, by itself, would keep the meter from being clean. */
bool rule_doubts(const evidence *evidence, const part *part, const plan *plan);

suspicion rule_suspects(const evidence *evidence, const plan *plan);

/* The growth per iteration of the total that shows it most clearly. `exact` says that this total is
 * steady, so the figure can be trusted. */
double rule_total_growth(const evidence *evidence, const plan *plan, field field, bool *exact);

/* Whether a part has a share in a leak, and if so how large. `proven` asks for as much as a
 * leak verdict would. */
bool rule_blames(const part *part, const plan *plan, bool proven, double growth[FIELDS]);

#endif
