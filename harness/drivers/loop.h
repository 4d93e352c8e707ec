/* The loop of leakloop.h, for the drivers that build on it. */
#ifndef LEAKLOOP_DRIVERS_LOOP_H
#define LEAKLOOP_DRIVERS_LOOP_H

#include "session/measurement.h"
#include "verdict/decision.h"

struct leakloop_run {
    measurement measurement;
    ranks ranks;
    bool is_over; /* the ranks have agreed on its decision */
};

/* leakloop_next(), less the measurement_stop() at the end. */
bool loop_goes_on(leakloop_run *run);

#endif
