#include "measurement/measurement.h"

#include "base/fork.h"
#include "base/own_work.h"
#include "measurement/configure.h"
#include "measurement/message.h"
#include "measurement/metering.h"
#include "measurement/process.h"
#include "measurement/result_file.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

caller_state measurement_enter(void) {
    caller_state state = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.cancel_state);
    own_work_begin();
    return state;
}

void measurement_leave(caller_state state) {
    own_work_end();
    pthread_setcancelstate(state.cancel_state, NULL);
    errno = state.saved_errno;
}

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void fail_to_store(outcome *outcome, const char *path) {
    int cause = errno;
    text *error = outcome_decide(outcome, (decision){LEAKLOOP_ERROR, "unwritable"});
    text_add(error, "the result cannot be written to ");
    text_add_quoted(error, path);
    errno = cause;
    text_format(error, ": %m");
}

/* Written first, so that a loop which is killed is never absent. */
static void store_unfinished(measurement *measurement) {
    const char *folder = variable_value(RESULTS_VARIABLE);
    if (!folder) {
        return;
    }
    outcome unfinished = measurement->outcome;
    unfinished.decision = (decision){LEAKLOOP_ERROR, "unfinished"};
    text message = {0}, *path = &measurement->result_path;
    message_add_title(&message, &unfinished);
    text_add(&message,
             ": error\n    the loop never ended: the program crashed, was killed, or left "
             "without calling leakloop_end()");
    if (!result_file_place(folder, &unfinished, path) ||
        !result_file_write(text_string(path), &unfinished, text_string(&message))) {
        fail_to_store(&measurement->outcome, folder);
        text_release(path);
    }
    text_release(&message);
}

void measurement_open(measurement *measurement, const char *name, const leakloop_options *options) {
    outcome *outcome = &measurement->outcome;
    measurement->generation = fork_generation();
    outcome->started = (int64_t)(seconds_on(CLOCK_REALTIME) * 1e6);
    measurement->began_at = seconds_on(CLOCK_MONOTONIC);
    configure(outcome, name, options, &measurement->options);
    store_unfinished(measurement);
    if (!measurement_is_decided(measurement)) {
        process_claim(outcome);
    }
    if (!measurement_is_decided(measurement)) {
        metering_start(outcome, measurement->options.cap);
        measurement->next_look = plan_next_look(&outcome->books.plan, 0);
    }
}

bool measurement_is_forked_copy(const measurement *measurement) {
    return measurement->generation != fork_generation();
}

void measurement_sample(measurement *measurement) {
    if (!measurement_is_decided(measurement)) {
        measurement->outcome.books.iterations = measurement->samples_taken++;
        measurement->outcome.seconds = seconds_on(CLOCK_MONOTONIC) - measurement->began_at;
        metering_sample(&measurement->outcome, &measurement->other_threads);
    }
}

bool measurement_is_at_look(const measurement *measurement) {
    return judged_iterations(&measurement->outcome.books) == measurement->next_look;
}

bool measurement_judge(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    const plan *plan = &outcome->books.plan;
    if (!measurement_is_decided(measurement)) {
        outcome_check_caps(outcome);
    }
    bool looks = !measurement_is_decided(measurement) && measurement_is_at_look(measurement);
    if (looks) {
        outcome_look(outcome, measurement->filling_container);
        measurement->next_look = plan_next_look(plan, measurement->next_look);
    }
    if (measurement_is_decided(measurement)) {
        return looks;
    }
    decision on_time = decide_on_time(plan, outcome->seconds);
    if (on_time.reason) {
        text_format(outcome_decide(outcome, on_time),
                    "the time limit of %g s ran out before there was a verdict", plan->time_limit);
        return false;
    }
    terminal_progress(&measurement->progress, outcome);
    return looks;
}

void measurement_stop(measurement *measurement) { metering_stop(&measurement->outcome); }

/* The meters are off, and the result file is the parent's. */
static void disown(measurement *measurement) {
    books *books = &measurement->outcome.books;
    text_release(&measurement->result_path);
    text_add(outcome_fail(&measurement->outcome, "forked"),
             "this is a forked child, and the loop belongs to its parent. "
             "Leave the child with _exit() or exec");
    for (size_t i = 0; i < books->account_count; i++) {
        books->accounts[i].dossier.trails = NULL;
    }
}

static void conclude(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    decision final = decide_at_close(outcome->decision, measurement->options.expect_leak);
    if (final.reason != outcome->decision.reason) {
        const char *cause =
            outcome->decision.reason
                ? "the loop is marked as an expected leak, but it is clean. Remove the mark"
                : "the loop was left before it had a verdict, by a break, a return, a failed "
                  "assertion or an exception";
        text_add(outcome_decide(outcome, final), cause);
    }
    measurement_stop(measurement);
    for (finding *each = outcome->findings; each; each = each->next) {
        finding_name_sites(each, &outcome->books.arena);
    }
}

static void publish(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    text message = {0};
    message_add_whole(&message, outcome);
    const char *path = text_string(&measurement->result_path);
    if (*path && !result_file_write(path, outcome, text_string(&message))) {
        fail_to_store(outcome, path);
        text_release(&message);
        message_add_whole(&message, outcome);
    }
    process_note_end(text_string(&message));
    text_release(&message);
    terminal_report(&measurement->progress, outcome);
}

leakloop_verdict measurement_close(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    (measurement_is_forked_copy(measurement) ? disown : conclude)(measurement);
    publish(measurement);
    if (process_is_claimed_by(outcome)) {
        stacks_stop();
        process_release();
    }
    for (size_t i = 0; i < outcome->books.account_count; i++) {
        account_release(&outcome->books.accounts[i]);
    }
    arena_release(&outcome->books.arena);
    text_release(&outcome->cause);
    text_release(&measurement->result_path);
    bool is_excused =
        measurement->options.expect_leak && outcome->decision.verdict == LEAKLOOP_LEAK;
    return is_excused ? LEAKLOOP_CLEAN : outcome->decision.verdict;
}
