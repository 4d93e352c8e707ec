/* Runs all of a loop's meters together. A meter's failure decides the outcome as an error. */
#ifndef LEAKLOOP_SESSION_METERING_H
#define LEAKLOOP_SESSION_METERING_H

#include "meters/other_threads.h"
#include "session/outcome.h"

/* `cap` is the growth cap in bytes, or 0 for the default. */
void metering_start(outcome *outcome, uint64_t cap);
void metering_sample(outcome *outcome, other_threads *threads);

/* May be called again. */
void metering_stop(outcome *outcome);

#endif
