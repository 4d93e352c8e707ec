/* The loop of leakloop.h, for the drivers that build on it. */
#ifndef LEAKLOOP_DRIVERS_LOOP_H
#define LEAKLOOP_DRIVERS_LOOP_H

#include "session/measurement.h"
#include "session/process.h"
#include "verdict/decision.h"

struct leakloop_run {
    measurement measurement;
    ranks ranks;
    bool is_over; /* the ranks have agreed on its decision */
    /* Of one that was given up, for the case that its owner still ends it. */
    bool is_given_up;
    leakloop_verdict verdict;
    char message[LONGEST_MESSAGE];
    /* For suites/sections.h. A loop around a whole test runs all of its sections. */
    bool refuses_sections;
    const void *section_type;
};

/* leakloop_next(), less the measurement_stop() at the end. */
bool loop_goes_on(leakloop_run *run);

/* The one that this thread has begun or stepped last, if it has the meters, or NULL. */
leakloop_run *loop_of_this_thread(void);

/* Closes that one, which its owner has left without ending it, so that another can begin. */
void loop_give_up(void);

#endif
