/* Keeps the loops of several processes in step. A rank that stopped alone would leave the others
 * waiting in their next collective, so each goes on until all have a verdict at the same look. */
#ifndef LEAKLOOP_VERDICT_RANKS_H
#define LEAKLOOP_VERDICT_RANKS_H

#include "measurement/outcome.h"

/* Starts as {0}. */
typedef struct ranks {
    const char *clean_reason; /* set if this rank was clean at its latest look */
} ranks;

/* Call after each sample. It takes a verdict back while another rank has none, and gives one if
 * another rank has to stop. `has_looked` says that this sample was judged. */
void ranks_agree(ranks *ranks, outcome *outcome, const leakloop_options *options, bool has_looked);

#endif
