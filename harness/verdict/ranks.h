/* Keeps the ranks of one job in step: all stop together, at the first look at which each has a
 * verdict, or as soon as one must. */
#ifndef LEAKLOOP_VERDICT_RANKS_H
#define LEAKLOOP_VERDICT_RANKS_H

#include "verdict/decision.h"

/* Starts as {0}. */
typedef struct ranks {
    int vote;
    const char *clean_reason; /* if this rank's latest look found it clean */
} ranks;

/* `may_go_on` says that the decision came from a look, and not the last. The largest vote wins. */
int ranks_vote(ranks *ranks, decision own, bool has_looked, bool may_go_on);

/* What becomes of this rank's decision, given the winning vote or a negative number. */
decision ranks_heed(const ranks *ranks, decision own, int winner);

#endif
