/* Measures the steps of a program and judges them, without knowing who calls the step. A driver
 * opens a measurement, steps it until it is decided, stops it and closes
 * it, all on one thread at a time and between measurement_enter() and measurement_leave(). */
#ifndef LEAKLOOP_SESSION_MEASUREMENT_H
#define LEAKLOOP_SESSION_MEASUREMENT_H

#include "meters/other_threads.h"
#include "session/outcome.h"
#include "session/terminal.h"

/* Starts as {0}. */
typedef struct measurement {
    outcome outcome;
    leakloop_options options; /* as the variables have overridden them */
    text result_path;
    progress progress;
    other_threads other_threads;
    double began_at, stored_at; /* the second counts from the first */
    uint64_t samples_taken, next_look;
    unsigned generation;       /* of the process that opened it */
    driver_knowledge driver;   /* for it to set before it judges */
    struct watching *watching; /* NULL unless the program is in charge */
    bool is_failure_shown;     /* by the driver, so that the terminal need not say it all again */
} measurement;

typedef struct caller_state {
    int saved_errno, cancel_state;
} caller_state;

/* What lies between these is own work, cannot be cancelled, and leaves errno alone. */
caller_state measurement_enter(void);
void measurement_leave(caller_state state);

/* The meters cover the whole process, so only one can be open. Any fault decides it as an error. */
void measurement_open(measurement *measurement, const char *name, const leakloop_options *options);

static inline bool measurement_is_decided(const measurement *measurement) {
    return measurement->outcome.reason != NO_REASON;
}

/* Such a one belongs to the parent, and may only be closed. */
bool measurement_is_forked_copy(const measurement *measurement);

/* Since it was opened. */
double measurement_seconds(const measurement *measurement);

/* Reads the meters: once before the first step, and then once after each. */
void measurement_sample(measurement *measurement);

/* Does so, and decides the outcome if the samples so far allow it. Returns whether a look had the
 * last word. */
bool measurement_step(measurement *measurement);

/* Writes the result as it stands, for the case that the process dies. Returns false with the cause
 * in errno. */
bool measurement_store(measurement *measurement);

/* For when the decision is final. This holds it to the limit of the peak, and lists the suspects of
 * one that is no verdict. */
void measurement_accept(measurement *measurement);

/* Searches for holders and stops the meters, so that what the program does next is no part of it.
 * May be called again. */
void measurement_stop(measurement *measurement);

/* Decides it as if it had never begun: it will leave no result, and say nothing. */
void measurement_discard(measurement *measurement);

/* Stops it, reports it, and releases all that it holds. */
leakloop_verdict measurement_close(measurement *measurement);

#endif
