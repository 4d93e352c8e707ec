#include "drivers/watch/watch.h"

#include "base/fork.h"
#include "base/own_work.h"
#include "session/watching.h"

#include <pthread.h>
#include <time.h>

typedef struct watch {
    leakloop_run run;
    watching watching;
    text step;
} watch;

/* Not a `lock`: its holder calls back into the program, and takes signals. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static THREAD_LOCAL bool has_turn;
static _Atomic bool has_begun, is_complete;
static watch *current;

static void forget_the_watch(void) {
    current = NULL;
    turn = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    has_turn = false;
    has_begun = false;
    is_complete = false;
}
IN_FORKED_CHILD(forget_the_watch);

/* A finalizer that the other thread runs may need a lock of this one's, so the wait has an end. */
static bool take_turn(void) {
    enum { MOST_SECONDS = 60 };
    fork_notice();
    if (has_turn) {
        return false;
    }
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec += MOST_SECONDS;
    return has_turn = pthread_mutex_timedlock(&turn, &end) == 0;
}

static void end_turn(void) {
    if (has_turn) {
        has_turn = false;
        pthread_mutex_unlock(&turn);
    }
}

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
    watching_end(&current->run.measurement);
    measurement_close(&current->run.measurement);
    current = NULL;
}

void watch_step(bool begins_epoch) {
    if (!take_turn()) {
        return;
    }
    caller_state state = measurement_enter();
    if (current) {
        measurement *measurement = &current->run.measurement;
        const session *session = &measurement->outcome.session;
        if (begins_epoch) {
            timeline_begin_epoch(&current->watching.timeline, session->iterations + 1);
        }
        measurement_step(measurement);
        is_complete = session->plan.last_step && session->iterations >= session->plan.last_step &&
                      !current->watching.timeline.worker_of;
        if (is_complete || measurement_is_decided(measurement)) {
            /* After a fault there is no point in a program that was to run only for this. */
            is_complete |= session->plan.last_step && !current->watching.timeline.worker_of;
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
    if (!take_turn()) {
        return;
    }
    if (current) {
        caller_state state = measurement_enter();
        close_current();
        measurement_leave(state);
    }
    end_turn();
}
