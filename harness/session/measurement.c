#include "session/measurement.h"

#include "base/fork.h"
#include "base/own_work.h"
#include "model/run_id.h"
#include "session/configure.h"
#include "session/message.h"
#include "session/metering.h"
#include "session/no_verdict.h"
#include "session/process.h"
#include "session/result_file.h"
#include "stacks/queries.h"
#include "stacks/vendored.h"

#include <errno.h>
#include <inttypes.h>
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
    int fault = errno;
    text *error = outcome_decide(outcome, (decision){LEAKLOOP_ERROR, "unwritable"});
    text_add(error, "the result cannot be written to ");
    text_add_quoted(error, path);
    errno = fault;
    text_format(error, ": %m");
}

bool measurement_store(measurement *measurement) {
    measurement->stored_at = measurement->outcome.seconds;
    return measurement->result_path.length == 0 ||
           unfinished_store(&measurement->outcome, text_string(&measurement->result_path));
}

void measurement_keep_current(measurement *measurement) {
    /* A failure is left for the last write to report. */
    if (unfinished_is_due(&measurement->outcome, measurement->stored_at)) {
        measurement_store(measurement);
    }
}

/* Written first, so that a loop which is killed is never absent. */
static void store_first(measurement *measurement) {
    const char *folder = variable_value(RESULTS_VARIABLE);
    if (folder && !measurement->outcome.exemptions.is_left_out &&
        !(result_file_place(folder, &measurement->outcome, RESULT_SUFFIX,
                            &measurement->result_path) &&
          measurement_store(measurement))) {
        fail_to_store(&measurement->outcome, folder);
        text_release(&measurement->result_path);
    }
    if (measurement->result_path.length > 0 &&
        !same_string(variable_value(TEMPORARY_RESULTS_VARIABLE), folder)) {
        measurement->outcome.kept_in = text_string(&measurement->result_path);
    }
}

void measurement_open(measurement *measurement, const char *name, const leakloop_options *options) {
    outcome *outcome = &measurement->outcome;
    measurement->generation = fork_generation();
    outcome->started = (int64_t)(seconds_on(CLOCK_REALTIME) * 1e6);
    measurement->began_at = seconds_on(CLOCK_MONOTONIC);
    configure(outcome, name, options, &measurement->options);
    store_first(measurement);
    if (!measurement_is_decided(measurement)) {
        process_claim(outcome);
    }
    if (!measurement_is_decided(measurement)) {
        vendored_set(measurement->options.vendored);
        metering_start(outcome, measurement->options.cap);
        measurement->next_look = plan_next_look(&outcome->session.plan, 0);
    }
}

bool measurement_is_forked_copy(const measurement *measurement) {
    return measurement->generation != fork_generation();
}

double measurement_seconds(const measurement *measurement) {
    return seconds_on(CLOCK_MONOTONIC) - measurement->began_at;
}

void measurement_sample(measurement *measurement) {
    if (!measurement_is_decided(measurement)) {
        measurement->outcome.session.iterations = measurement->samples_taken++;
        measurement->outcome.seconds = measurement_seconds(measurement);
        metering_sample(&measurement->outcome, &measurement->other_threads);
    }
}

static void explain_time_limit(const outcome *outcome, text *words) {
    const session *session = &outcome->session;
    bool grows = outcome_has_suspects(outcome);
    uint64_t needed = plan_iterations_needed(&session->plan, grows);
    text_format(words, "the time limit of %g s ran out before there was a verdict. ",
                session->plan.time_limit);
    if (session->iterations > 0 && session->iterations < needed) {
        text_format(words, "One takes at least %" PRIu64 " iterations, or %.3g s at this pace. ",
                    needed, outcome->seconds * (double)needed / (double)session->iterations);
    }
    text_add(words, "Raise time_limit");
    plan impatient = {.stretch = 1, .patience = 8};
    if (session->plan.fixed_length) {
        text_add(words, ", or lower iterations");
    } else if (grows && plan_flagging_look(&session->plan) > plan_flagging_look(&impatient)) {
        text_format(words,
                    ", or set patience to how long anything may go on filling: with %" PRIu64
                    ", steady growth is a leak after %" PRIu64 " iterations",
                    impatient.patience, plan_flagging_look(&impatient));
    } else if (!grows && !session->plan.is_quick) {
        text_add(words, ", or set quick, which a flat loop leaves within 8 iterations");
    }
}

bool measurement_judge(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    const plan *plan = &outcome->session.plan;
    if (!measurement_is_decided(measurement)) {
        outcome_check_caps(outcome);
    }
    bool looks = !measurement_is_decided(measurement) &&
                 judged_iterations(&outcome->session) == measurement->next_look;
    if (looks) {
        outcome_look(outcome, &measurement->driver);
        measurement->next_look = plan_next_look(plan, measurement->next_look);
    }
    if (measurement_is_decided(measurement)) {
        return looks;
    }
    decision on_time = decide_on_time(plan, outcome->seconds);
    if (on_time.reason) {
        explain_time_limit(outcome, outcome_decide(outcome, on_time));
        return false;
    }
    /* From the blaming look on, the looks see to that. */
    if (time_runs_short(plan, outcome->seconds) &&
        measurement->next_look <= plan_blaming_look(plan)) {
        outcome_trace_suspects(outcome);
    }
    measurement_keep_current(measurement);
    terminal_progress(&measurement->progress, outcome);
    return looks;
}

void measurement_accept(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    outcome_check_peaks(outcome);
    if (outcome->decision.verdict == LEAKLOOP_INCONCLUSIVE) {
        outcome_list_suspects(outcome, true, &outcome->arena);
    }
}

void measurement_stop(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    /* The search can read more of a thread that has come to rest. */
    if (outcome_growth(outcome) && !outcome->session.has_stopped && !outcome->timeline) {
        other_threads_let_finish(&measurement->other_threads);
    }
    metering_stop(outcome);
}

/* The meters are off, and the result file is the parent's. */
static void disown(measurement *measurement) {
    session *session = &measurement->outcome.session;
    text_release(&measurement->result_path);
    text_add(outcome_fail(&measurement->outcome, "forked"),
             "this is a forked child, and the loop belongs to its parent. "
             "Leave the child with _exit() or exec");
    measurement->outcome.suspects = NULL;
    measurement->outcome.kept_in = NULL;
    for (size_t i = 0; i < session->meter_count; i++) {
        session->meters[i].at_peak->stack = NULL;
        session->meters[i].history.stacks = NULL;
    }
}

static void conclude(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    if (!measurement_is_decided(measurement)) {
        outcome_list_suspects(outcome, true, &outcome->arena);
        text_add(outcome_decide(outcome, (decision){LEAKLOOP_ERROR, "left_early"}),
                 "the loop was left before it had a verdict, by a break, a return, a failed "
                 "assertion or an exception");
    } else if (measurement->options.expect_leak && outcome->decision.verdict == LEAKLOOP_CLEAN) {
        text_add(outcome_decide(outcome, (decision){LEAKLOOP_ERROR, "no_longer_leaks"}),
                 "the loop is marked as an expected leak, but it is clean. Remove the mark");
    }
    measurement_stop(measurement);
    if (!outcome->causes) {
        outcome_find_causes(outcome);
    }
    remarks_collect(outcome);
}

static void publish(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    text message = {0};
    message_add_whole(&message, outcome);
    const char *path = text_string(&measurement->result_path);
    if (*path && !result_file_write(path, outcome, text_string(&message))) {
        fail_to_store(outcome, path);
        outcome->kept_in = NULL;
        text_release(&message);
        message_add_whole(&message, outcome);
    }
    process_note_end(text_string(&message));
    text_release(&message);
    if (outcome->timeline && *path && !same_string(outcome->decision.reason, "unwritable")) {
        return; /* The command reports it, once it has the workers' results too. */
    }
    bool is_failure = outcome->decision.verdict != LEAKLOOP_CLEAN && !outcome->expects_leak &&
                      !outcome_is_excused(outcome);
    terminal_report(&measurement->progress, outcome,
                    !(is_failure && measurement->is_failure_shown));
}

leakloop_verdict measurement_close(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    (measurement_is_forked_copy(measurement) ? disown : conclude)(measurement);
    publish(measurement);
    if (process_is_claimed_by(outcome)) {
        stacks_stop();
        queries_finish();
        process_release();
    }
    for (size_t i = 0; i < outcome->session.meter_count; i++) {
        meter_state_release(&outcome->session.meters[i]);
    }
    arena_release(&outcome->session.arena);
    arena_release(&outcome->arena);
    arena_release(&outcome->graph.arena);
    remarks_release(&outcome->remarks);
    text_release(&outcome->explanation);
    text_release(&outcome->unsettled);
    text_release(&measurement->result_path);
    bool is_excused = outcome_is_excused(outcome) || (measurement->options.expect_leak &&
                                                      outcome->decision.verdict == LEAKLOOP_LEAK);
    return is_excused ? LEAKLOOP_CLEAN : outcome->decision.verdict;
}
