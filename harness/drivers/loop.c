/* The public calls, and the life of one loop. */
#include "drivers/loop.h"

#include "base/own_work.h"
#include "measurement/configure.h"
#include "measurement/message.h"
#include "measurement/metering.h"
#include "measurement/result_file.h"
#include "meters/faults.h"
#include "meters/gauges.h"
#include "model/style.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* Guards `running`, the gauges and `last_message`. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static leakloop_run *running;
static char last_message[4000];
static _Atomic uint64_t ended;

static unsigned forks;

static void after_fork_in_child(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    running = NULL;
    forks++;
    for (size_t i = 0; i < meter_count(); i++) {
        if (meter_at(i)->forked) {
            meter_at(i)->forked();
        }
    }
    stacks_forked();
}

__attribute__((constructor)) static void set_up_process(void) {
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

/* The exit status is not the library's to change, but the omission must not go unsaid. */
__attribute__((destructor)) static void report_open_loop(void) {
    text line = {0};
    pthread_mutex_lock(&lock);
    if (running) {
        style_add_verdict(&line, LEAKLOOP_ERROR);
        text_add(&line, " the program exited without ending the loop ");
        text_add_quoted(&line, running->outcome.name);
        text_add(&line, "\n");
    }
    pthread_mutex_unlock(&lock);
    text_write(&line, STDERR_FILENO);
    text_release(&line);
}

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static bool is_decided(const leakloop_run *run) { return run->outcome.reason != NULL; }

static bool is_forked_copy(const leakloop_run *run) { return run->forks_at_begin != forks; }

static void fail_to_store(leakloop_run *run, const char *path) {
    int cause = errno;
    text *error = outcome_decide(&run->outcome, LEAKLOOP_ERROR, "unwritable");
    text_add(error, "the result cannot be written to ");
    text_add_quoted(error, path);
    errno = cause;
    text_format(error, ": %m");
}

/* Written first, so that a loop which is killed is never absent. */
static void store_unfinished(leakloop_run *run) {
    const char *folder = variable_value(RESULTS_VARIABLE);
    if (!folder) {
        return;
    }
    outcome unfinished = run->outcome;
    unfinished.verdict = LEAKLOOP_ERROR;
    unfinished.reason = "unfinished";
    text message = {0};
    message_add_title(&message, &unfinished);
    text_add(&message,
             ": error\n    the loop never ended: the program crashed, was killed, or left "
             "without calling leakloop_end()");
    if (!result_file_place(folder, &unfinished, &run->result_path) ||
        !result_file_write(text_string(&run->result_path), &unfinished, text_string(&message))) {
        fail_to_store(run, folder);
        text_release(&run->result_path);
    }
    text_release(&message);
}

static void claim_process(leakloop_run *run) {
    pthread_mutex_lock(&lock);
    if (running) {
        text *error = outcome_fail(&run->outcome, "nested");
        text_add(error, "it began while the loop ");
        text_add_quoted(error, running->outcome.name);
        text_add(error,
                 " was running. Meters cover the whole process, so loops cannot be nested or "
                 "run side by side");
    } else {
        running = run;
    }
    pthread_mutex_unlock(&lock);
}

leakloop_run *leakloop_begin(const char *name, const leakloop_options *options) {
    int saved_errno = errno;
    leakloop_run *run = pages_map(sizeof *run);
    if (!run) {
        return NULL;
    }
    own_work_begin();
    run->forks_at_begin = forks;
    run->outcome.started = (int64_t)(seconds_on(CLOCK_REALTIME) * 1e6);
    run->began_at = seconds_on(CLOCK_MONOTONIC);
    configure(&run->outcome, name, options, &run->options);
    store_unfinished(run);
    if (!is_decided(run)) {
        claim_process(run);
    }
    if (!is_decided(run)) {
        metering_start(&run->outcome, run->options.cap);
        run->next_look = plan_next_look(&run->outcome.books.plan, 0);
    }
    own_work_end();
    errno = saved_errno;
    return run;
}

/* Returns whether the rule was asked. */
static bool judge(leakloop_run *run) {
    outcome *outcome = &run->outcome;
    uint64_t judged = judged_iterations(&outcome->books);
    outcome_check_caps(outcome);
    bool looks = !is_decided(run) && judged == run->next_look;
    if (looks) {
        outcome_look(outcome, run->options.allowed_growth);
        run->next_look = plan_next_look(&outcome->books.plan, judged);
    }
    if (looks && run->review_look) {
        run->review_look(outcome);
    }
    if (!is_decided(run) && run->options.time_limit &&
        outcome->seconds >= run->options.time_limit) {
        text_format(outcome_decide(outcome, LEAKLOOP_INCONCLUSIVE, "time_limit"),
                    "the time limit of %g s ran out before there was a verdict",
                    run->options.time_limit);
        return false;
    }
    return looks;
}

static bool sample_and_judge(leakloop_run *run) {
    run->outcome.books.iterations += run->in_body;
    run->in_body = true;
    run->outcome.seconds = seconds_on(CLOCK_MONOTONIC) - run->began_at;
    metering_sample(&run->outcome, &run->other_threads);
    return !is_decided(run) && judge(run);
}

bool leakloop_next(leakloop_run *run) {
    if (!run || run->is_over || is_forked_copy(run)) {
        return false;
    }
    if (run->options.settle && !is_decided(run)) {
        run->options.settle(run->options.settle_context);
    }
    int saved_errno = errno;
    own_work_begin();
    bool has_looked = !is_decided(run) && sample_and_judge(run);
    if (run->options.agree) {
        ranks_agree(&run->ranks, &run->outcome, &run->options, has_looked);
    }
    run->is_over = is_decided(run);
    if (run->is_over && run->outcome.findings && run->find_holders) {
        run->find_holders();
    }
    if (run->is_over) {
        metering_stop(&run->outcome);
    } else {
        terminal_progress(&run->progress, &run->outcome);
    }
    own_work_end();
    errno = saved_errno;
    return !run->is_over;
}

static void keep_message(const char *message) {
    pthread_mutex_lock(&lock);
    snprintf(last_message, sizeof last_message, "%s", message);
    ended++;
    pthread_mutex_unlock(&lock);
}

static void publish(leakloop_run *run) {
    text message = {0};
    message_add_whole(&message, &run->outcome);
    const char *path = text_string(&run->result_path);
    if (*path && !result_file_write(path, &run->outcome, text_string(&message))) {
        fail_to_store(run, path);
        text_release(&message);
        message_add_whole(&message, &run->outcome);
    }
    keep_message(text_string(&message));
    text_release(&message);
    terminal_report(&run->progress, &run->outcome);
}

static void conclude(leakloop_run *run) {
    books *books = &run->outcome.books;
    if (is_forked_copy(run)) {
        /* The meters are off, and the result file is the parent's. */
        text_release(&run->result_path);
        text_add(outcome_fail(&run->outcome, "forked"),
                 "this is a forked child, and the loop belongs to its parent. "
                 "Leave the child with _exit() or exec");
        for (size_t i = 0; i < books->account_count; i++) {
            books->accounts[i].stacks = NULL;
        }
        return;
    }
    if (!is_decided(run)) {
        text_add(outcome_fail(&run->outcome, "left_early"),
                 "the loop was left before it had a verdict, by a break, a "
                 "return, a failed assertion or an exception");
    }
    if (run->options.expect_leak && run->outcome.verdict == LEAKLOOP_CLEAN) {
        text_add(outcome_fail(&run->outcome, "no_longer_leaks"),
                 "the loop is marked as an expected leak, but it is clean. Remove the mark");
    }
    metering_stop(&run->outcome);
    for (finding *each = run->outcome.findings; each; each = each->next) {
        finding_name_sites(each, books);
    }
}

static void destroy(leakloop_run *run) {
    pthread_mutex_lock(&lock);
    bool owns_process = running == run;
    pthread_mutex_unlock(&lock);
    if (owns_process) {
        stacks_stop();
        pthread_mutex_lock(&lock);
        running = NULL;
        pthread_mutex_unlock(&lock);
    }
    for (size_t i = 0; i < run->outcome.books.account_count; i++) {
        account_release(&run->outcome.books.accounts[i]);
    }
    arena_release(&run->outcome.books.arena);
    text_release(&run->outcome.cause);
    text_release(&run->result_path);
    pages_unmap(run, sizeof *run);
}

leakloop_verdict leakloop_end(leakloop_run *run) {
    if (!run) {
        keep_message("the loop could not begin: " NO_MEMORY_FOR_RECORDS);
        dprintf(STDERR_FILENO, "leakloop: %s\n", last_message);
        return LEAKLOOP_ERROR;
    }
    int saved_errno = errno;
    own_work_begin();
    conclude(run);
    publish(run);
    bool is_excused = run->options.expect_leak && run->outcome.verdict == LEAKLOOP_LEAK;
    leakloop_verdict verdict = is_excused ? LEAKLOOP_CLEAN : run->outcome.verdict;
    destroy(run);
    own_work_end();
    errno = saved_errno;
    return verdict;
}

uint64_t loops_ended(void) { return ended; }

const char *leakloop_message(void) { return last_message; }

#define GAUGES_ARE_IN_USE "gauges cannot be added or removed while a loop runs"

const char *leakloop_gauge_add(const leakloop_gauge *gauge) {
    pthread_mutex_lock(&lock);
    const char *fault = running ? GAUGES_ARE_IN_USE : gauge_add(gauge);
    pthread_mutex_unlock(&lock);
    return fault;
}

const char *leakloop_gauge_remove(const char *name) {
    pthread_mutex_lock(&lock);
    const char *fault = running ? GAUGES_ARE_IN_USE : gauge_remove(name);
    pthread_mutex_unlock(&lock);
    return fault;
}
