#include "drivers/watch/watch.h"

#include "base/fork.h"
#include "base/own_work.h"
#include "drivers/watch/allocations.h"
#include "drivers/watch/parent_steps.h"
#include "session/watching.h"

#include <pthread.h>
#include <time.h>

typedef struct watch {
    leakloop_run run;
    watching watching;
    text step;
    step_certainty certainty;
    bool is_announced;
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
static bool take_turn_within(int seconds) {
    fork_notice();
    if (has_turn) {
        return false;
    }
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec += seconds;
    return has_turn = pthread_mutex_timedlock(&turn, &end) == 0;
}

static bool take_turn(void) { return take_turn_within(60); }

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
        begun->watching.timeline.is_tentative = subject->certainty == STEP_IS_TENTATIVE;
        begun->certainty = subject->certainty;
        begun->is_announced = subject->worker_of;
        allocations_note_watch();
        leakloop_options options = {sizeof options, .labels = subject->labels};
        watching_open(&begun->watching, &begun->run.measurement, subject->name, &options);
        current = begun;
    }
    measurement_leave(state);
    end_turn();
    return begun ? &begun->run : NULL;
}

static void announce(void) {
    if (!current->is_announced) {
        current->is_announced = true;
        terminal_report_start(&current->run.measurement.outcome);
    }
}

/* Or the first optimizer's step would have it said again. */
static bool is_worth_announcing(const outcome *outcome) {
    enum { SECONDS = 5 };
    return current->certainty == STEP_IS_SURE ||
           (outcome->session.iterations >= START_UP && outcome->seconds >= SECONDS);
}

/* The record stays mapped, since a driver may still refer to it. */
static void close_current(void) {
    if (current->run.measurement.outcome.session.iterations >= START_UP) {
        announce();
    }
    allocations_keep_spare(false);
    shortage_note_end(&current->run.measurement.outcome);
    watching_end(&current->run.measurement);
    measurement_close(&current->run.measurement);
    current = NULL;
}

void watch_step(bool begins_epoch) {
    if (!take_turn()) {
        return;
    }
    caller_state state = measurement_enter();
    bool ends_passes = phase_now().is_in_passes;
    phase_set((phase){.step = phase_now().step + 1});
    shortage_note_step();
    if (current) {
        measurement *measurement = &current->run.measurement;
        const session *session = &measurement->outcome.session;
        if (begins_epoch) {
            marks_add(&current->watching.timeline.epochs, session->iterations + 1);
        }
        if (ends_passes) {
            marks_add(&current->watching.timeline.passes, session->iterations);
        }
        double stored_at = measurement->stored_at;
        measurement_step(measurement);
        if (!current->watching.timeline.worker_of) {
            parent_steps_publish();
        }
        if (!measurement_is_decided(measurement) && is_worth_announcing(&measurement->outcome)) {
            announce();
        }
        if (measurement->stored_at != stored_at) {
            allocations_check_room(measurement);
        }
        is_complete = session->plan.last_step && session->iterations >= session->plan.last_step &&
                      !current->watching.timeline.worker_of;
        if (is_complete || measurement_is_decided(measurement)) {
            /* After a fault there is no point in a program that was to run only for this. */
            is_complete |= session->plan.last_step && !current->watching.timeline.worker_of;
            close_current();
            allocations_keep_spare(true); /* The program goes on, and may yet run out. */
        }
    }
    measurement_leave(state);
    end_turn();
}

void watch_discard(void) {
    if (!take_turn()) {
        return;
    }
    caller_state state = measurement_enter();
    if (current) {
        measurement_discard(&current->run.measurement);
        measurement_close(&current->run.measurement);
        current = NULL;
    }
    has_begun = false;
    measurement_leave(state);
    end_turn();
}

/* The other thread may be waiting for the GIL, which this one has. */
void watch_with_turn(void (*work)(measurement *measurement, void *context), void *context) {
    if (take_turn_within(1)) {
        caller_state state = measurement_enter();
        bool runs = current && !measurement_is_decided(&current->run.measurement);
        work(runs ? &current->run.measurement : NULL, context);
        measurement_leave(state);
        end_turn();
    }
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
