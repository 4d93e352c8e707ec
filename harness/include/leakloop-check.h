/* Loops inside Check tests. Any verdict but clean fails the test, with the finding as its message.
 *
 *     START_TEST(sgd_stays_flat) {
 *         LEAKLOOP("optim/sgd") {
 *             train_step(model);
 *         }
 *     }
 *     END_TEST
 *
 * Leaving the body by break, return, goto or exit fails the test too.
 *
 * To put a loop around every test of a suite as it is, see leakloop_check_run_all() below. */
#ifndef LEAKLOOP_CHECK_H
#define LEAKLOOP_CHECK_H

#include <check.h>
#include <leakloop-suite.h>
#include <leakloop.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LEAKLOOP(name) LEAKLOOP_WITH(name, NULL)

/* `options` points to a leakloop_options. */
#define LEAKLOOP_WITH(name, options)                                                               \
    for (leakloop_check_scope_ leakloop_scope_ __attribute__((cleanup(leakloop_check_leave_))) =   \
             leakloop_check_enter_(name, options, __FILE__, __LINE__);                             \
         leakloop_next(leakloop_scope_.run);)

/* In place of srunner_run_all(): repeats each test, with its checked fixtures, under a loop, and
 * fails the tests that are not clean. `options` may be NULL. Exits with LEAKLOOP_ERROR if it cannot
 * do that, or if Check would pass a run in which nothing was looped. */
static inline void leakloop_check_run_all(SRunner *runner, enum print_output mode,
                                          const leakloop_options *options);

/* Names that end in an underscore serve the above and are not for callers. */

typedef struct leakloop_check_scope_ {
    leakloop_run *run;
    const char *test;
    const char *file;
    int line;
    pid_t process;
} leakloop_check_scope_;

/* Weak, so that all files of a test program share one. */
extern leakloop_check_scope_ leakloop_check_open_;
__attribute__((weak)) leakloop_check_scope_ leakloop_check_open_;

static inline void leakloop_check_end_open_(void) {
    if (leakloop_check_open_.run) {
        leakloop_end(leakloop_check_open_.run);
        leakloop_check_open_.run = NULL;
    }
}

static inline leakloop_check_scope_ leakloop_check_enter_(const char *name,
                                                          const leakloop_options *options,
                                                          const char *file, int line) {
    leakloop_check_scope_ *open = &leakloop_check_open_;
    leakloop_check_scope_ scope = {NULL, tcase_name(), file, line, getpid()};
    /* With CK_FORK=no a failed assertion jumps out of its loop, which must not fail the next. */
    if (open->test != scope.test || (open->file == file && open->line == line)) {
        leakloop_check_end_open_();
    }
    scope.run = leakloop_begin(name, options);
    if (!open->run) {
        *open = scope;
    }
    return scope;
}

static inline void leakloop_check_fail_(const char *file, int line, const char *message) {
    _ck_assert_failed(file, line, "LEAKLOOP", "%s", message);
}

static inline void leakloop_check_leave_(leakloop_check_scope_ *scope) {
    if (leakloop_check_open_.run == scope->run) {
        leakloop_check_open_.run = NULL;
    }
    if (leakloop_end(scope->run) != LEAKLOOP_CLEAN) {
        leakloop_suite_settle_();
        leakloop_check_fail_(scope->file, scope->line, leakloop_message());
    }
    _mark_point(scope->file, scope->line);
}

static inline void leakloop_check_run_all(SRunner *runner, enum print_output mode,
                                          const leakloop_options *options) {
    const leakloop_check_calls_ calls = {suite_create,
                                         tcase_create,
                                         srunner_create,
                                         srunner_free,
                                         suite_add_tcase,
                                         _tcase_add_test,
                                         tcase_add_checked_fixture,
                                         tcase_set_timeout,
                                         tcase_name,
                                         leakloop_check_fail_,
                                         leakloop_check_end_open_};
    bool forks = runner && srunner_fork_status(runner) == CK_FORK;
    if (!leakloop_check_adapt_(&calls, runner, forks, options)) {
        exit(LEAKLOOP_ERROR);
    }
    srunner_run_all(runner, mode);
    if (!leakloop_check_restore_(srunner_ntests_failed(runner) == 0)) {
        exit(LEAKLOOP_ERROR);
    }
}

/* Check would pass a test that calls exit(0) in the middle of a loop. */
__attribute__((destructor)) static void leakloop_check_at_exit_(void) {
    bool in_loop = leakloop_check_open_.run && leakloop_check_open_.process == getpid();
    if (in_loop) {
        leakloop_check_end_open_();
    }
    if (leakloop_suite_abandoned_() || in_loop) {
        fflush(NULL);
        _exit(LEAKLOOP_ERROR);
    }
}

#endif
