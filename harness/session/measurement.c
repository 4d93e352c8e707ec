#include "session/measurement.h"

#include "base/fork.h"
#include "base/own_work.h"
#include "explain/holders/snapshot.h"
#include "model/run_id.h"
#include "session/configure.h"
#include "session/describe.h"
#include "session/look.h"
#include "session/metering.h"
#include "session/process.h"
#include "session/result_file.h"
#include "session/same_holder.h"
#include "session/shortage.h"
#include "session/watching.h"
#include "stacks/queries.h"
#include "stacks/vendored.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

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
    text *error = outcome_decide(outcome, REASON_UNWRITABLE);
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

/* Stacks for the suspects have to be taken well before the time runs out. From the blaming look on,
 * the looks see to that. */
static void check_time(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    session *session = &outcome->session;
    reason reason = decide_on_time(&session->plan, outcome->seconds);
    if (reason) {
        outcome_decide(outcome, reason);
    } else if (time_runs_short(&session->plan, outcome->seconds) &&
               measurement->next_look <= plan_blaming_look(&session->plan)) {
        for (meter_state *each = NULL; (each = next_suspect(session, each));) {
            meter_state_suspect(each, session, SUSPICION_GROWTH);
        }
    }
}

bool measurement_step(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    const plan *plan = &outcome->session.plan;
    if (outcome->reason) {
        return false;
    }
    if (outcome->exemptions.is_left_out) {
        outcome->reason = decide_on_left_out(plan, measurement->samples_taken++);
        return false;
    }
    uint64_t samples = plan_samples(plan, measurement->samples_taken);
    bool looks = samples >= measurement->next_look;
    looks = measurement->watching ? watching_before_sample(measurement, looks) : looks;
    measurement_sample(measurement);
    if (!outcome->reason && measurement->watching) {
        looks |= watching_after_sample(measurement);
    } else if (!outcome->reason) {
        check_caps(outcome);
    }
    looks &= !outcome->reason;
    if (looks) {
        measurement->next_look = plan_next_look(plan, samples);
        look(measurement);
    }
    if (outcome->reason) {
        return looks;
    }
    snapshot_drop();
    check_time(measurement);
    /* A failure is left for the last write to report. */
    if (!outcome->reason && unfinished_is_due(outcome, measurement->stored_at)) {
        measurement_store(measurement);
    }
    if (!outcome->reason && !measurement->watching) {
        terminal_progress(&measurement->progress, outcome);
    }
    return looks && !outcome->reason;
}

void measurement_accept(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    same_holder_add_findings(outcome);
    check_peaks(outcome);
    if (outcome_verdict(outcome) == LEAKLOOP_INCONCLUSIVE) {
        outcome_list_suspects(outcome, true, &outcome->arena);
    }
}

void measurement_stop(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    /* The search can read more of a thread that has come to rest. */
    if (outcome_growth(outcome) && !outcome->session.has_stopped && !measurement->watching) {
        other_threads_let_finish(&measurement->other_threads);
    }
    metering_stop(outcome);
}

void measurement_discard(measurement *measurement) {
    unlink(text_string(&measurement->result_path));
    text_release(&measurement->result_path);
    measurement->outcome.exemptions.is_left_out = true;
    outcome_fail(&measurement->outcome, REASON_ALLOWED);
}

/* The meters are off, and the result file is the parent's. */
static void disown(measurement *measurement) {
    session *session = &measurement->outcome.session;
    text_release(&measurement->result_path);
    outcome_fail(&measurement->outcome, REASON_FORKED);
    measurement->outcome.suspects = NULL;
    measurement->outcome.kept_in = NULL;
    for (size_t i = 0; i < session->meter_count; i++) {
        session->meters[i].at_peak->stack = NULL;
        session->meters[i].history.stacks = NULL;
    }
}

static void conclude(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    reason last = decide_on_end(outcome->reason, measurement->options.expect_leak &&
                                                     !outcome->exemptions.is_left_out);
    if (!outcome->reason) {
        outcome_list_suspects(outcome, true, &outcome->arena);
    }
    if (last != outcome->reason) {
        outcome_decide(outcome, last);
    }
    measurement_stop(measurement);
    if (!outcome->exemptions.is_left_out) {
        decide_beyond_meters(outcome);
    }
    if (!outcome->causes) {
        outcome_find_causes(outcome);
    }
    remarks_collect(outcome);
}

static void publish(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    const char *path = text_string(&measurement->result_path);
    arena scratch = {0};
    loop_result result = describe(outcome, &scratch);
    /* With no memory left, what was stored when it ran out has to do. */
    if (*path && !result_file_write(path, &result, &scratch) &&
        !(errno == ENOMEM && shortage_stands())) {
        fail_to_store(outcome, path);
        outcome->kept_in = NULL;
        result = describe(outcome, &scratch);
    }
    process_note_end(&result);
    if (process_is_claimed_by(outcome)) {
        same_holder_note(&result);
    }
    bool is_failure =
        result.verdict != LEAKLOOP_CLEAN && !result.expects_leak && !result.is_excused;
    /* The command reports a watch, once it has the workers' results too. */
    bool is_reported = outcome->exemptions.is_left_out ? is_failure
                                                       : !measurement->watching || !*path ||
                                                             outcome->reason == REASON_UNWRITABLE;
    if (is_reported) {
        terminal_report(&measurement->progress, outcome, &result,
                        !(is_failure && measurement->is_failure_shown));
    }
    arena_release(&scratch);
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
    arena_release(&outcome->same_holder_arena);
    remarks_release(&outcome->remarks);
    text_release(&outcome->explanation);
    text_release(&outcome->unsettled);
    text_release(&measurement->result_path);
    bool is_excused = outcome_is_excused(outcome) || (measurement->options.expect_leak &&
                                                      outcome_verdict(outcome) == LEAKLOOP_LEAK);
    return is_excused ? LEAKLOOP_CLEAN : outcome_verdict(outcome);
}
