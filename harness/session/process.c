#include "session/process.h"

#include "base/ci_log.h"
#include "base/fork.h"
#include "base/lock.h"
#include "meters/gauges.h"
#include "model/style.h"

#include <stdio.h>
#include <unistd.h>

/* Of `running`, the gauges and `last_message`. */
static lock guard;
static const outcome *_Atomic running;
static char last_message[4000];
static _Atomic uint64_t ended;

static void forget_the_loop(void) {
    lock_reset(&guard);
    running = NULL;
}
IN_FORKED_CHILD(forget_the_loop);

/* The exit status is not the library's to change, but the omission must not go unsaid. */
__attribute__((destructor)) static void report_open_loop(void) {
    text line = {0};
    lock_take(&guard);
    if (running) {
        style_add_verdict(&line, LEAKLOOP_ERROR);
        text_add(&line, " the program exited without ending the loop ");
        text_add_quoted(&line, running->name);
        text_add(&line, "\n");
    }
    lock_give(&guard);
    ci_log_show(&line);
}

void process_claim(outcome *outcome) {
    lock_take(&guard);
    if (running) {
        text *error = outcome_fail(outcome, "nested");
        text_add(error, "it began while the loop ");
        text_add_quoted(error, running->name);
        text_add(error,
                 " was running. Meters cover the whole process, so loops cannot be nested or "
                 "run side by side");
    } else {
        running = outcome;
    }
    lock_give(&guard);
}

bool process_is_claimed_by(const outcome *outcome) { return running == outcome; }

void process_release(void) {
    lock_take(&guard);
    running = NULL;
    lock_give(&guard);
}

void process_note_end(const char *message) {
    text safe = {0}; /* Test runners print it. */
    ci_log_add(&safe, message);
    text_limit(&safe, sizeof last_message - 1);
    lock_take(&guard);
    snprintf(last_message, sizeof last_message, "%s", text_string(&safe));
    ended++;
    lock_give(&guard);
    text_release(&safe);
}

uint64_t loops_ended(void) { return ended; }

const char *leakloop_message(void) { return last_message; }

#define GAUGES_ARE_IN_USE "gauges cannot be added or removed while a loop runs"

const char *leakloop_gauge_add(const leakloop_gauge *gauge) {
    lock_take(&guard);
    const char *fault = running ? GAUGES_ARE_IN_USE : gauge_add(gauge);
    lock_give(&guard);
    return fault;
}

const char *leakloop_gauge_remove(const char *name) {
    lock_take(&guard);
    const char *fault = running ? GAUGES_ARE_IN_USE : gauge_remove(name);
    lock_give(&guard);
    return fault;
}
