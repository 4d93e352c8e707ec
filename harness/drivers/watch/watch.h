/* The one watch of a process that `leakloop watch` has started. All is for any thread. A forked
 * child has none until it begins its own. */
#ifndef LEAKLOOP_DRIVERS_WATCH_WATCH_H
#define LEAKLOOP_DRIVERS_WATCH_WATCH_H

#include "drivers/loop.h"

/* _library.py mirrors this. */
typedef struct watch_subject {
    const char *name, *labels;
    const char *step; /* this and the next two are as in timeline.h */
    int worker_of;
    bool is_restart;
} watch_subject;

/* Call at the first step. Returns NULL if the process has had a watch already. */
leakloop_run *watch_begin(const watch_subject *subject);

/* Waits while another thread is at it, since steps that went on meanwhile would bend the rates. */
void watch_step(bool begins_epoch);

/* Whether it has seen the steps that were asked for. */
bool watch_is_complete(void);

/* May be called again, and without a watch. */
void watch_end(void);

#endif
