#include "measurement/measurement.h"

#include "base/fork.h"
#include "base/own_work.h"
#include "measurement/configure.h"
#include "measurement/message.h"
#include "measurement/metering.h"
#include "measurement/process.h"
#include "measurement/result_file.h"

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
    int cause = errno;
    text *error = outcome_decide(outcome, (decision){LEAKLOOP_ERROR, "unwritable"});
    text_add(error, "the result cannot be written to ");
    text_add_quoted(error, path);
    errno = cause;
    text_format(error, ": %m");
}

/* What a reader finds if the process dies before the next one is written. */
static bool store_unfinished(measurement *measurement) {
    outcome unfinished = measurement->outcome;
    arena scratch = {0};
    unfinished.decision = (decision){LEAKLOOP_ERROR, "unfinished"};
    unfinished.cause = (text){0};
    text_add(&unfinished.cause, "the loop never ended: the program crashed, was killed, or left "
                                "without calling leakloop_end()");
    outcome_list_suspects(&unfinished, &scratch);
    /* Naming lines loads debug information, which a loop that may yet be clean should not pay for.
     */
    for (finding *each = unfinished.suspects; each; each = each->next) {
        each->site_count = 0;
    }
    text message = {0};
    message_add_whole(&message, &unfinished);
    bool stored = result_file_write(text_string(&measurement->result_path), &unfinished,
                                    text_string(&message));
    int cause = errno;
    measurement->stored_at = unfinished.seconds;
    text_release(&message);
    text_release(&unfinished.cause);
    arena_release(&scratch);
    errno = cause;
    return stored;
}

/* Written first, so that a loop which is killed is never absent. */
static void store_first(measurement *measurement) {
    const char *folder = variable_value(RESULTS_VARIABLE);
    if (folder && !(result_file_place(folder, &measurement->outcome, &measurement->result_path) &&
                    store_unfinished(measurement))) {
        fail_to_store(&measurement->outcome, folder);
        text_release(&measurement->result_path);
    }
}

static bool has_suspects(const books *books) {
    hearing hearing;
    for (size_t i = 0; i < books->account_count; i++) {
        if (account_is_judged(&books->accounts[i]) &&
            suspect(&hearing, &books->accounts[i].dossier)) {
            return true;
        }
    }
    return false;
}

/* Every second, and in a fast loop whenever it has doubled its length while something grows. A
 * failure is left for the last write to report. */
static void keep_result_current(measurement *measurement) {
    const outcome *outcome = &measurement->outcome;
    uint64_t iterations = outcome->books.iterations;
    bool has_doubled = iterations >= START_UP && (iterations & (iterations - 1)) == 0;
    if (measurement->result_path.length > 0 && (outcome->seconds >= measurement->stored_at + 1 ||
                                                (has_doubled && has_suspects(&outcome->books)))) {
        store_unfinished(measurement);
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

static void explain_time_limit(const outcome *outcome, text *cause) {
    const books *books = &outcome->books;
    uint64_t needed = plan_iterations_needed(&books->plan, has_suspects(books));
    text_format(cause, "the time limit of %g s ran out before there was a verdict. ",
                books->plan.time_limit);
    if (books->iterations > 0 && books->iterations < needed) {
        text_format(cause, "One takes at least %" PRIu64 " iterations, or %.3g s at this pace. ",
                    needed, outcome->seconds * (double)needed / (double)books->iterations);
    }
    text_add(cause,
             "Raise time_limit, or judge a smaller number of them with the option iterations");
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
        explain_time_limit(outcome, outcome_decide(outcome, on_time));
        return false;
    }
    /* From the first look on, the looks see to that. */
    if (time_runs_short(plan, outcome->seconds) &&
        measurement->next_look == plan_next_look(plan, 0)) {
        outcome_trace_suspects(outcome);
    }
    keep_result_current(measurement);
    terminal_progress(&measurement->progress, outcome);
    return looks;
}

void measurement_accept(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    if (outcome->decision.verdict == LEAKLOOP_INCONCLUSIVE) {
        outcome_list_suspects(outcome, &outcome->books.arena);
    }
}

void measurement_stop(measurement *measurement) { metering_stop(&measurement->outcome); }

/* The meters are off, and the result file is the parent's. */
static void disown(measurement *measurement) {
    books *books = &measurement->outcome.books;
    text_release(&measurement->result_path);
    text_add(outcome_fail(&measurement->outcome, "forked"),
             "this is a forked child, and the loop belongs to its parent. "
             "Leave the child with _exit() or exec");
    measurement->outcome.suspects = NULL;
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
        if (!outcome->decision.reason) {
            outcome_list_suspects(outcome, &outcome->books.arena);
        }
        text_add(outcome_decide(outcome, final), cause);
    }
    measurement_stop(measurement);
    for (finding *each = outcome_accused(outcome); each; each = each->next) {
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
