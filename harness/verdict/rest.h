/* Whether a meter is seen to be healthy before the patience is over. */
#ifndef LEAKLOOP_VERDICT_REST_H
#define LEAKLOOP_VERDICT_REST_H

#include "verdict/evidence.h"

bool are_totals_quiet(const evidence *evidence, const plan *plan);

/* Nothing at all is retained. */
bool is_flat(const evidence *evidence, const plan *plan);

/* Each part has stopped, or only jitters and has nothing hidden in it. */
bool is_at_rest(const evidence *evidence, const plan *plan);

/* The total's size has stood still for as long as what is promised takes to recur. */
bool has_paused(const evidence *evidence, const plan *plan);

#endif
