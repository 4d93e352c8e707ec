/* Growth that only takes the place of what the loop frees, as in a ring that was full before it. */
#ifndef LEAKLOOP_VERDICT_REFILLS_H
#define LEAKLOOP_VERDICT_REFILLS_H

#include "verdict/evidence.h"

/* The loop gains just what it releases from before it began. */
bool is_refilling(const evidence *evidence);

/* The total holds its level while the part grows. If it falls instead, the loop is using up a
 * store from before it began, and a leak could hide behind that. */
bool only_replaces(const evidence *evidence, const series *part);

/* For a run so short that noise may drown the total: the part is a site, and nothing is being used
 * up that it could be taking the place of. */
bool gains_on_its_own(const evidence *evidence, const part *part);

enum { MAX_REFILLERS = 10 };

/* Which of up to MAX_REFILLERS growing parts only refill a store from before the loop, a bit for
 * each. */
unsigned find_refillers(const evidence *evidence, const series *const *parts, size_t count);

#endif
