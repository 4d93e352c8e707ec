/* A watch takes stacks at every site from the start, since an epoch ends only a few times. This
 * spares the sites that each step calls again and again, for as long as they do not rise. */
#ifndef LEAKLOOP_SESSION_STACK_SAMPLING_H
#define LEAKLOOP_SESSION_STACK_SAMPLING_H

#include "session/meter_state.h"

/* Call after each reading of a meter that has sites. Returns false when out of memory. */
bool spare_level_sites(meter_state *state, uint64_t iterations);

#endif
