/* The public calls, and the life of one loop. */
#include "base/interpose.h"
#include "loop/message.h"
#include "loop/other_threads.h"
#include "loop/result_file.h"
#include "loop/run_id.h"
#include "loop/skipped_meters.h"
#include "loop/style.h"
#include "loop/terminal.h"
#include "meters/faults.h"
#include "meters/gauges.h"
#include "meters/limits.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct leakloop_run {
    outcome outcome;
    leakloop_options options;
    text result_path;
    progress progress;
    other_threads other_threads;
    double began_at;
    uint64_t next_look;
    unsigned forks_at_begin;
    bool in_body; /* leakloop_next() has returned true */
};

/* Guards `running`, the gauges and `last_message`. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static leakloop_run *running;
static char last_message[4000];

static run_id process_run_id;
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
    process_run_id = run_id_create(); /* Now, so that forked tests share it. */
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

static text *fail(leakloop_run *run, const char *reason) {
    run->outcome.findings = NULL;
    return outcome_decide(&run->outcome, LEAKLOOP_ERROR, reason);
}

static bool is_decided(const leakloop_run *run) { return run->outcome.reason != NULL; }

static bool is_forked_copy(const leakloop_run *run) { return run->forks_at_begin != forks; }

static bool find_settle_function(leakloop_options *options, text *error) {
    const char *name = variable_value(SETTLE_VARIABLE);
    if (!name) {
        return true;
    }
    options->settle = program_definition(name);
    options->settle_context = NULL;
    if (!options->settle) {
        text_add(error, SETTLE_VARIABLE " is ");
        text_add_quoted(error, name);
        text_add(error, ", but the program exports no such function (link it with -rdynamic)");
    }
    return options->settle != NULL;
}

static bool read_suppressions(const char *path, books *books, text *error) {
    if (!path) {
        return true;
    }
    if (!suppressions_read(path, &books->arena, &books->suppressions, error)) {
        return false;
    }
    if (books->suppressions && !symbols_available()) {
        text_add(error, "suppressions need libdw to name frames. Install it (Debian: libdw1)");
        return false;
    }
    return true;
}

static void configure(leakloop_run *run, const char *name, const leakloop_options *given) {
    outcome *outcome = &run->outcome;
    books *books = &outcome->books;
    const char *run_id = variable_value(RUN_VARIABLE);
    bool has_run_id = run_id && run_id_is_valid(run_id);
    run_id = has_run_id ? arena_copy(&books->arena, run_id, strlen(run_id)) : NULL;
    outcome->run_id = run_id ? run_id : process_run_id.text;
    outcome->name = name && *name ? arena_copy(&books->arena, name, strlen(name)) : NULL;

    text *error = &outcome->cause;
    bool usable = options_resolve(given, &books->arena, &run->options, &outcome->labels, error) &&
                  find_settle_function(&run->options, error) && skipped_meters_exist(error) &&
                  read_suppressions(run->options.suppressions, books, error);
    if (usable && !outcome->name) {
        text_add(error, name && *name ? NO_MEMORY_FOR_RECORDS : "a loop needs a name");
    } else if (usable && !has_run_id && variable_value(RUN_VARIABLE)) {
        text_add(error, RUN_VARIABLE " must be 1 to 64 letters, digits, dashes or underscores");
    } else if (usable) {
        uint64_t horizon = run->options.horizon ? run->options.horizon : BASE_HORIZON;
        books->plan = (plan){(horizon + BASE_HORIZON - 1) / BASE_HORIZON, run->options.iterations};
        books->warmup = run->options.warmup;
        run->next_look = plan_next_look(&books->plan, 0);
        return;
    }
    outcome->name = outcome->name ? outcome->name : "unnamed";
    outcome->verdict = LEAKLOOP_ERROR;
    outcome->reason = "bad_option";
    books->plan.stretch = 1;
}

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
        text *error = fail(run, "nested");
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

static void fail_meter(leakloop_run *run, const char *reason, const meter *meter, const char *verb,
                       const char *explanation) {
    text *error = fail(run, reason);
    text_add(error, "the meter ");
    text_add_quoted(error, meter->name);
    text_format(error, " %s: %s", verb, explanation);
}

static void start_meters(leakloop_run *run) {
    books *books = &run->outcome.books;
    books->accounts = arena_take(&books->arena, meter_count() * sizeof(account));
    if (!books->accounts) {
        text_add(fail(run, "blind"), NO_MEMORY_FOR_RECORDS);
        return;
    }
    meter_setup setup = {.stretch = books->plan.stretch, .cap_is_default = !run->options.cap};
    setup.byte_cap = run->options.cap ? (int64_t)run->options.cap : default_byte_cap();
    while (books->account_count < meter_count() && !is_decided(run)) {
        account *account = &books->accounts[books->account_count];
        account_open(account, books, meter_at(books->account_count++), setup);
        if (account->state == METER_BLIND) {
            fail_meter(run, "blind", account->meter, "is blind", account->explanation);
        }
    }
    /* Growth must be matched before it is judged, so with suppressions any rise is suspect. */
    for (size_t i = 0; books->suppressions && !is_decided(run) && i < books->account_count; i++) {
        account_suspect(&books->accounts[i], books, SUSPICION_GROWTH);
    }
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
    configure(run, name, options);
    store_unfinished(run);
    if (!is_decided(run)) {
        claim_process(run);
    }
    if (!is_decided(run)) {
        start_meters(run);
    }
    own_work_end();
    errno = saved_errno;
    return run;
}

static void sample(leakloop_run *run, bool is_last) {
    books *books = &run->outcome.books;
    for (size_t i = 0; !is_last && i < books->account_count; i++) {
        if (books->accounts[i].started && books->accounts[i].meter->settle) {
            books->accounts[i].meter->settle();
        }
    }
    for (size_t i = 0; i < books->account_count; i++) {
        const char *fault = account_sample(&books->accounts[i], books, is_last);
        if (fault && !is_decided(run)) {
            fail_meter(run, "lost_count", books->accounts[i].meter, "has lost count", fault);
        }
    }
}

static void judge(leakloop_run *run) {
    outcome *outcome = &run->outcome;
    uint64_t judged = judged_iterations(&outcome->books);
    outcome_check_caps(outcome);
    if (!is_decided(run) && judged == run->next_look) {
        outcome_look(outcome, run->options.allowed_growth);
        run->next_look = plan_next_look(&outcome->books.plan, judged);
    }
    if (!is_decided(run) && run->options.time_limit &&
        outcome->seconds >= run->options.time_limit) {
        text_format(outcome_decide(outcome, LEAKLOOP_INCONCLUSIVE, "time_limit"),
                    "the time limit of %g s ran out before there was a verdict",
                    run->options.time_limit);
    }
}

/* What the program does between the last iteration and leakloop_end() is no part of the loop. */
static void stop_meters(leakloop_run *run) {
    books *books = &run->outcome.books;
    sample(run, true);
    for (finding *each = run->outcome.findings; each; each = each->next) {
        if (each->account->started) {
            finding_list_targets(each, books);
        }
    }
    for (size_t i = 0; i < books->account_count; i++) {
        account *account = &books->accounts[i];
        account_stop(account, books);
        if (account->state == METER_BLIND && run->outcome.verdict != LEAKLOOP_ERROR) {
            fail_meter(run, "blind", account->meter, "is blind", account->explanation);
        }
    }
}

/* The verdict goes by the lowest sample of each window, so it is enough that the first is exact. */
static bool starts_a_window(const books *books) {
    const series *net = &books->accounts[0].evidence.net;
    uint64_t spacing = smaller(plan_length(&books->plan), FIRST_LOOK) / SHAPE_WINDOWS;
    return books->iterations > books->warmup && net->room == 0 && net->samples % spacing == 0;
}

bool leakloop_next(leakloop_run *run) {
    if (!run || is_decided(run) || is_forked_copy(run)) {
        return false;
    }
    if (run->options.settle) {
        run->options.settle(run->options.settle_context);
    }
    int saved_errno = errno;
    own_work_begin();
    run->outcome.books.iterations += run->in_body;
    run->in_body = true;
    run->outcome.seconds = seconds_on(CLOCK_MONOTONIC) - run->began_at;
    if (starts_a_window(&run->outcome.books)) {
        other_threads_let_finish(&run->other_threads);
    }
    sample(run, false);
    if (!is_decided(run)) {
        judge(run);
    }
    if (is_decided(run)) {
        stop_meters(run);
    } else {
        terminal_progress(&run->progress, &run->outcome);
    }
    own_work_end();
    errno = saved_errno;
    return !is_decided(run);
}

static void keep_message(const char *message) {
    pthread_mutex_lock(&lock);
    snprintf(last_message, sizeof last_message, "%s", message);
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
        text_add(fail(run, "forked"), "this is a forked child, and the loop belongs to its parent. "
                                      "Leave the child with _exit() or exec");
        for (size_t i = 0; i < books->account_count; i++) {
            books->accounts[i].stacks = NULL;
        }
        return;
    }
    if (!is_decided(run)) {
        text_add(fail(run, "left_early"),
                 "the loop was left before it had a verdict, by a break, a "
                 "return, a failed assertion or an exception");
    }
    stop_meters(run);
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
    leakloop_verdict verdict = run->outcome.verdict;
    destroy(run);
    own_work_end();
    errno = saved_errno;
    return verdict;
}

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
