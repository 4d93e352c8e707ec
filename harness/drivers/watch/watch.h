/* The one watch of a process that `leakloop watch` has started. All is for any thread. A forked
 * child has none until it begins its own. */
#ifndef LEAKLOOP_DRIVERS_WATCH_WATCH_H
#define LEAKLOOP_DRIVERS_WATCH_WATCH_H

#include "drivers/loop.h"

/* Whether a better kind of step may yet come. _library.py mirrors this and the next. */
typedef enum step_certainty { STEP_IS_SURE, STEP_IS_LIKELY, STEP_IS_TENTATIVE } step_certainty;

typedef struct watch_subject {
    const char *name, *labels;
    const char *step; /* this and the next two are as in timeline.h */
    int worker_of;
    bool is_restart;
    step_certainty certainty;
} watch_subject;

/* Call at the first step. Returns NULL if the process has had a watch already. */
leakloop_run *watch_begin(const watch_subject *subject);

/* Ends it with no result, so that another can begin. */
void watch_discard(void);

/* Calls `work` as own work, with the running watch or NULL, unless another thread keeps that busy.
 */
void watch_with_turn(void (*work)(measurement *measurement, void *context), void *context);

/* Waits while another thread is at it, since steps that went on meanwhile would bend the rates. */
void watch_step(bool begins_epoch);

/* Whether it has seen the steps that were asked for. */
bool watch_is_complete(void);

/* May be called again, and without a watch. */
void watch_end(void);

#endif
