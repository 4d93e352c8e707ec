#include "drivers/watch/watch.h"

#include "base/fork.h"
#include "base/lock.h"
#include "base/own_work.h"
#include "measurement/watching.h"

typedef struct watch {
    leakloop_run run;
    watching watching;
    text step;
} watch;

/* Not a lock: its holder calls back into the program, and nobody waits for it but at the end. */
static _Atomic bool is_busy;
static THREAD_LOCAL bool is_busy_here;
static _Atomic bool has_begun, is_complete;
static _Atomic uint64_t missed_steps;
static watch *current;

static void forget_the_watch(void) {
    current = NULL;
    is_busy = is_busy_here = has_begun = is_complete = false;
    missed_steps = 0;
}
IN_FORKED_CHILD(forget_the_watch);

static bool take_turn(void) {
    fork_notice();
    bool is_taken = !atomic_exchange(&is_busy, true);
    is_busy_here |= is_taken;
    return is_taken;
}

static void end_turn(void) { is_busy = is_busy_here = false; }

leakloop_run *watch_begin(const watch_subject *subject) {
    fork_notice();
    if (has_begun || !take_turn()) {
        return NULL;
    }
    caller_state state = measurement_enter();
    watch *begun = atomic_exchange(&has_begun, true) ? NULL : pages_map(sizeof *begun);
    if (begun) {
        text_add(&begun->step, subject->step);
        begun->watching.timeline.step = text_string(&begun->step);
        begun->watching.timeline.worker_of = subject->worker_of;
        begun->watching.timeline.is_restart = subject->is_restart;
        leakloop_options options = {sizeof options, .labels = subject->labels};
        watching_open(&begun->watching, &begun->run.measurement, subject->name, &options);
        current = begun;
    }
    measurement_leave(state);
    end_turn();
    return begun ? &begun->run : NULL;
}

/* The record stays mapped, since a driver may still refer to it. */
static void close_current(void) {
    watching_end(&current->watching, &current->run.measurement);
    measurement_close(&current->run.measurement);
    current = NULL;
}

void watch_step(bool begins_epoch) {
    if (!take_turn()) {
        missed_steps += !is_busy_here;
        return;
    }
    caller_state state = measurement_enter();
    if (current) {
        measurement *measurement = &current->run.measurement;
        const books *books = &measurement->outcome.books;
        if (begins_epoch) {
            timeline_begin_epoch(&current->watching.timeline, books->iterations + 1);
        }
        for (uint64_t steps = 1 + atomic_exchange(&missed_steps, 0); steps > 0 && !is_complete;
             steps--) {
            watching_step(&current->watching, measurement);
            is_complete = books->plan.last_step && books->iterations >= books->plan.last_step &&
                          !current->watching.timeline.worker_of;
        }
        if (is_complete || measurement_is_decided(measurement)) {
            /* After a fault there is no point in a program that was to run only for this. */
            is_complete |= books->plan.last_step && !current->watching.timeline.worker_of;
            close_current();
        }
    }
    measurement_leave(state);
    end_turn();
}

bool watch_is_complete(void) {
    fork_notice();
    return is_complete;
}

void watch_end(void) {
    enum { MOST_NAPS = 600000 }; /* The other thread may be searching for holders. */
    for (int naps = 0; !take_turn(); naps++) {
        if (is_busy_here || naps == MOST_NAPS) {
            return;
        }
        nap();
    }
    if (current) {
        caller_state state = measurement_enter();
        close_current();
        measurement_leave(state);
    }
    end_turn();
}
