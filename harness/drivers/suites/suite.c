/* Repeating the tests of any framework: which ones, and whether the run as a whole may pass.
 *
 * A test first runs outside any loop. That run shows whether it can be repeated, and lets a test
 * that fails anyway fail just as it does without leakloop. */
#include "drivers/suites/suite.h"

#include "base/ci_log.h"
#include "drivers/loop.h"
#include "drivers/suites/randomness.h"
#include "meters/faults.h"
#include "model/style.h"
#include "session/result_file.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LONGEST_NAME = 4096, LONGEST_NAME_SHOWN = 300 };

typedef enum phase { BETWEEN_TESTS, FIRST_RUN, REPEATING } phase;

/* Shared with forked tests, which may die at any point. */
typedef struct suite_record {
    size_t started, looped, interrupted, left_out;
    phase phase;
    uint64_t runs;
    char name[LONGEST_NAME];
} suite_record;

static suite_record *record;
static const leakloop_options *suite_options;
static pid_t suite_process, test_process;
static leakloop_run *loop;
static uint64_t loops_before_test, runs_before_loop;
static const char *late_obstacle;
static atomic_bool is_marked_once, is_exiting;

/* New random numbers may lead to a leak that the first run's did not, but a test may rely on a seed
 * from outside it. So it draws new ones only while a failure with them can be taken back. */
static randomness before_first_run, after_first_run;
static bool draws_anew;

static void show(text *line) {
    text_add(line, "\n");
    ci_log_show(line);
}

bool suite_refuse(const char *why) {
    text line = {0};
    style_add_verdict(&line, LEAKLOOP_ERROR);
    text_format(&line, " %s", why);
    show(&line);
    return false;
}

static void say_not_looped(const char *why) {
    if (name_is_left_out(record->name)) {
        record->left_out++;
        return;
    }
    text line = {0};
    text_add(&line, "not looped   ");
    text_add_shortened(&line, record->name, LONGEST_NAME_SHOWN);
    text_format(&line, ": %s", why);
    show(&line);
    unchecked_store(record->name, suite_options, why);
}

/* Valid until the next call. */
static const char *describe_interruption(const char *obstacle) {
    static text message;
    text name = {0};
    text_release(&message);
    text_add_shortened(&name, record->name, LONGEST_NAME_SHOWN);
    ci_log_add(&message, text_string(&name));
    text_release(&name);
    text_format(&message,
                " passed at first, but in run %" PRIu64
                " %s. If it cannot be repeated, call leakloop_once() in it",
                record->runs, obstacle);
    return text_string(&message);
}

/* A child that a test forks must leave the record alone. */
static bool is_in_test(void) {
    return record && record->phase != BETWEEN_TESTS && test_process == getpid();
}

static leakloop_verdict end_loop(void) {
    leakloop_verdict verdict = leakloop_end(loop);
    loop = NULL;
    randomness_restore(&after_first_run); /* Later tests draw as they always have. */
    return verdict;
}

void suite_close_interrupted_test(void) {
    static const char *const obstacle = "it failed or ended the process";
    if (record->phase == FIRST_RUN) {
        say_not_looped(obstacle);
    } else if (record->phase == REPEATING) {
        if (loop) {
            end_loop();
        }
        record->interrupted++;
        suite_refuse(describe_interruption(obstacle));
    }
    record->phase = BETWEEN_TESTS;
}

void leakloop_once(void) { is_marked_once = true; }

static void note_exit(void) { is_exiting = true; }

bool leakloop_suite_begin_(const leakloop_options *options) {
    if (record) {
        return suite_refuse("a suite cannot be repeated inside another that is being repeated");
    }
    void *shared =
        mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) {
        return suite_refuse("the suite cannot be repeated: " NO_MEMORY_FOR_RECORDS);
    }
    /* The adapters ask from a destructor, which also runs when a plugin that has one is closed. */
    static bool awaits_exit;
    awaits_exit = awaits_exit || atexit(note_exit) == 0;
    record = shared;
    suite_options = options;
    suite_process = getpid();
    return true;
}

void leakloop_suite_prepare_(void) {
    loop_give_up();
    is_marked_once = false;
    loops_before_test = loops_ended();
    randomness_save(&before_first_run);
}

void leakloop_suite_name_(const char *name) {
    if (!record) {
        return;
    }
    snprintf(record->name, sizeof record->name, "%s", name);
    record->started++;
    record->runs = 1;
    record->phase = FIRST_RUN;
    test_process = getpid();
    late_obstacle = NULL;
    draws_anew = false;
}

void leakloop_suite_start_(const char *name) {
    if (record) {
        suite_close_interrupted_test();
        leakloop_suite_prepare_();
        leakloop_suite_name_(name);
    }
}

static bool has_own_loop(void) { return loops_ended() > loops_before_test; }

static bool is_to_run_once(void) { return is_marked_once || name_is_left_out(record->name); }

/* A test with a loop of its own is done after its first run, since there can be no other around it.
 */
void leakloop_suite_settle_(void) {
    if (is_in_test() && record->phase == FIRST_RUN && has_own_loop()) {
        record->looped++;
        record->phase = BETWEEN_TESTS;
    }
}

static bool begin_loop(const char *obstacle) {
    if (obstacle || is_to_run_once()) {
        say_not_looped(obstacle ? obstacle : "it calls leakloop_once()");
        return false;
    }
    if (record->runs == 1) {
        randomness_save(&after_first_run);
    }
    runs_before_loop = record->runs;
    record->phase = REPEATING;
    loop = leakloop_begin(record->name, suite_options);
    return true;
}

bool leakloop_suite_again_(const char *obstacle) {
    leakloop_suite_settle_();
    if (!is_in_test() || (record->phase == FIRST_RUN && !begin_loop(obstacle))) {
        return false;
    }
    late_obstacle = obstacle;
    bool again = !obstacle && leakloop_next(loop);
    record->runs += again;
    if (again && !draws_anew) {
        randomness_restore(&before_first_run);
    }
    return again;
}

const char *leakloop_suite_finish_(void) {
    if (!is_in_test()) {
        return NULL;
    }
    const char *fault = NULL;
    if (record->phase == REPEATING && end_loop() != LEAKLOOP_CLEAN) {
        fault = late_obstacle ? describe_interruption(late_obstacle) : leakloop_message();
    }
    record->looped +=
        record->phase == REPEATING && !late_obstacle && record->runs > runs_before_loop;
    record->phase = BETWEEN_TESTS;
    return fault;
}

static const char *run_with_retry(const char *(*run)(void *context), void *context) {
    const char *obstacle = run(context);
    if (obstacle && draws_anew && randomness_differs(&before_first_run, &after_first_run)) {
        draws_anew = false;
        randomness_restore(&before_first_run);
        obstacle = run(context);
    }
    return obstacle;
}

const char *leakloop_suite_repeat_(const char *obstacle, bool may_fail,
                                   const char *(*run)(void *context), void *context) {
    draws_anew = true;
    /* Many a test counts on static state that only its first run has. That is no fault. */
    if (is_in_test() && !obstacle && !has_own_loop() && !is_to_run_once()) {
        randomness_save(&after_first_run);
        record->runs++;
        if (run_with_retry(run, context)) {
            obstacle = "it fails or skips when run a second time";
            randomness_restore(&after_first_run);
        }
    }
    while (leakloop_suite_again_(obstacle)) {
        loop->measurement.outcome.expects_leak |= may_fail;
        obstacle = run_with_retry(run, context);
        obstacle = may_fail ? NULL : obstacle;
    }
    return leakloop_suite_finish_();
}

bool suite_was_interrupted(void) { return late_obstacle != NULL; }

static bool may_pass(size_t tests_before_filters) {
    if (record->interrupted > 0) {
        return suite_refuse("a test passed although its loop never ended");
    }
    if (record->started == 0) {
        return suite_refuse("no test ran, so nothing was checked for leaks");
    }
    /* CTest starts a process for each test, the opted-out ones included. */
    bool is_a_selection = record->started < tests_before_filters || record->left_out > 0;
    return record->looped > 0 || is_a_selection ||
           suite_refuse("no test was looped, so nothing was checked for leaks");
}

bool leakloop_suite_end_(size_t tests_before_filters, bool passed) {
    if (!record) {
        return false;
    }
    suite_close_interrupted_test();
    loop_give_up();
    text line = {0};
    text_format(&line, "leakloop: looped %zu of %zu test%s", record->looped, record->started,
                record->started == 1 ? "" : "s");
    show(&line);
    bool is_sound = !passed || may_pass(tests_before_filters);
    munmap(record, sizeof *record);
    record = NULL;
    return is_sound;
}

bool leakloop_suite_abandoned_(void) {
    bool is_abandoned = is_exiting && record &&
                        (suite_process == getpid() || (is_in_test() && record->phase == REPEATING));
    if (is_abandoned) {
        suite_close_interrupted_test();
    }
    if (is_abandoned && suite_process == getpid()) {
        suite_refuse("the program exited before the suite was done");
    }
    return is_abandoned;
}
