/* Loops inside Check tests. Any verdict but clean fails the test, with the finding as its message.
 *
 *     START_TEST(sgd_stays_flat) {
 *         LEAKLOOP("optim/sgd") {
 *             train_step(model);
 *         }
 *     }
 *     END_TEST
 *
 * Leaving the body by break, return, goto or exit fails the test too. */
#ifndef LEAKLOOP_CHECK_H
#define LEAKLOOP_CHECK_H

#include <check.h>
#include <leakloop.h>
#include <stdio.h>
#include <unistd.h>

#define LEAKLOOP(name) LEAKLOOP_WITH(name, NULL)

/* `options` points to a leakloop_options. */
#define LEAKLOOP_WITH(name, options)                                                               \
    for (leakloop_check_scope_ leakloop_scope_ __attribute__((cleanup(leakloop_check_leave_))) =   \
             leakloop_check_enter_(name, options, __FILE__, __LINE__);                             \
         leakloop_next(leakloop_scope_.run);)

/* Names that end in an underscore serve the macros above and are not for callers. */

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

static inline leakloop_check_scope_ leakloop_check_enter_(const char *name,
                                                          const leakloop_options *options,
                                                          const char *file, int line) {
    leakloop_check_scope_ *open = &leakloop_check_open_;
    leakloop_check_scope_ scope = {NULL, tcase_name(), file, line, getpid()};
    /* With CK_FORK=no a failed assertion jumps out of its loop, which must not fail the next. */
    if (open->run && (open->test != scope.test || (open->file == file && open->line == line))) {
        leakloop_end(open->run);
        open->run = NULL;
    }
    scope.run = leakloop_begin(name, options);
    if (!open->run) {
        *open = scope;
    }
    return scope;
}

static inline void leakloop_check_leave_(leakloop_check_scope_ *scope) {
    if (leakloop_check_open_.run == scope->run) {
        leakloop_check_open_.run = NULL;
    }
    if (leakloop_end(scope->run) != LEAKLOOP_CLEAN) {
        _ck_assert_failed(scope->file, scope->line, "LEAKLOOP", "%s", leakloop_message());
    }
    _mark_point(scope->file, scope->line);
}

/* Check would pass a test that calls exit(0) in the middle of a loop. */
__attribute__((destructor)) static void leakloop_check_at_exit_(void) {
    if (leakloop_check_open_.run && leakloop_check_open_.process == getpid()) {
        leakloop_end(leakloop_check_open_.run);
        fflush(NULL);
        _exit(LEAKLOOP_ERROR);
    }
}

#endif
