/* The loop of leakloop.h, for the drivers that build on it. */
#ifndef LEAKLOOP_DRIVERS_LOOP_H
#define LEAKLOOP_DRIVERS_LOOP_H

#include "measurement/measurement.h"
#include "verdict/ranks.h"

struct leakloop_run {
    measurement measurement;
    ranks ranks;
    bool is_over; /* the ranks have agreed on its decision */
};

/* leakloop_next() is these two and then measurement_stop(). Each returns whether the loop goes on.
 */
bool loop_sample(leakloop_run *run);
bool loop_judge(leakloop_run *run);

#endif
