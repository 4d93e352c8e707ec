/* Native libraries' caches whose capacity is fixed, though no type declares it. */
#ifndef LEAKLOOP_MEASUREMENT_LIBRARY_CACHES_H
#define LEAKLOOP_MEASUREMENT_LIBRARY_CACHES_H

#include "measurement/outcome.h"

/* Takes for bounded the stacks of each cause that one of those holds. Returns whether any is new.
 */
bool leave_out_library_caches(outcome *outcome);

#endif
