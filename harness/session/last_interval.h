/* What a watched program keeps after its last step, as its last validation may. */
#ifndef LEAKLOOP_SESSION_LAST_INTERVAL_H
#define LEAKLOOP_SESSION_LAST_INTERVAL_H

#include "session/measurement.h"

/* If some stacks have then kept as much again as at earlier times, it adds that to their series,
 * without the garbage, and returns true. Anything else is one-off growth. */
bool last_interval_take(measurement *measurement, meter_state *heap);

#endif
