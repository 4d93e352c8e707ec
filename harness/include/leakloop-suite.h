/* For the tests of a suite that leakloop repeats, in any framework. */
#ifndef LEAKLOOP_SUITE_H
#define LEAKLOOP_SUITE_H

#include <leakloop.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Called from a test, or from the fixture that runs with it: do not repeat this test. Outside a
 * repeated suite it does nothing. */
LEAKLOOP_API void leakloop_once(void);

/* Names that end in an underscore serve leakloop's other headers and are not for callers. */

/* `options` must last until the suite ends. On false, standard error says why. */
LEAKLOOP_API bool leakloop_suite_begin_(const leakloop_options *options);

/* Start a test, run it, and run it again for as long as told to. `obstacle` is NULL, or says what
 * about the run just made rules out another. Finishing gives NULL, or why the test must fail. */
LEAKLOOP_API void leakloop_suite_start_(const char *name);
LEAKLOOP_API bool leakloop_suite_again_(const char *obstacle);
LEAKLOOP_API const char *leakloop_suite_finish_(void);

/* For a test that its own loop is about to fail, and that will not come back. */
LEAKLOOP_API void leakloop_suite_settle_(void);

/* The two halves of starting, for a runner that names a test only after its first run. */
LEAKLOOP_API void leakloop_suite_prepare_(void);
LEAKLOOP_API void leakloop_suite_name_(const char *name);

/* In place of again and finish, where a failure can be taken back. `run` makes one run, reports
 * nothing, and returns its obstacle. The leak of a test that `may_fail` is an expected one. */
LEAKLOOP_API const char *leakloop_suite_repeat_(const char *obstacle, bool may_fail,
                                                const char *(*run)(void *context), void *context);

/* Sums up. Returns false if the framework `passed` a run that must not pass. */
LEAKLOOP_API bool leakloop_suite_end_(size_t tests_before_filters, bool passed);

/* Whether the process is exiting, and leaves a suite or a test's loop half done. */
LEAKLOOP_API bool leakloop_suite_abandoned_(void);

struct SRunner;
struct Suite;
struct TCase;
struct TTest;

/* Check is often a static library, so the program hands over its functions. */
typedef struct leakloop_check_calls_ {
    struct Suite *(*create_suite)(const char *name);
    struct TCase *(*create_case)(const char *name);
    struct SRunner *(*create_runner)(struct Suite *suite);
    void (*free_runner)(struct SRunner *runner);
    void (*add_case)(struct Suite *suite, struct TCase *tests);
    void (*add_test)(struct TCase *tests, const struct TTest *test, int signal, int exit_status,
                     int first_index, int end_index);
    void (*add_fixture)(struct TCase *tests, void (*set_up)(void), void (*tear_down)(void));
    void (*set_timeout)(struct TCase *tests, double seconds);
    const char *(*test_name)(void);
    void (*fail)(const char *file, int line, const char *message);
    void (*end_open_loop)(void);
} leakloop_check_calls_;

/* Has the runner repeat its tests, until it is restored. On false, standard error says why. */
LEAKLOOP_API bool leakloop_check_adapt_(const leakloop_check_calls_ *calls, struct SRunner *runner,
                                        bool forks, const leakloop_options *options);
LEAKLOOP_API bool leakloop_check_restore_(bool passed);

struct CMUnitTest;

typedef int leakloop_cmocka_fixture_(void **state);

typedef struct leakloop_cmocka_calls_ {
    int (*run_group)(const char *name, const struct CMUnitTest *tests, size_t count,
                     leakloop_cmocka_fixture_ *set_up, leakloop_cmocka_fixture_ *tear_down);
    void (*print_error)(const char *format, ...);
} leakloop_cmocka_calls_;

/* Does what `run_group` does, and repeats each test. */
LEAKLOOP_API int leakloop_cmocka_run_(const leakloop_cmocka_calls_ *calls, const char *name,
                                      const struct CMUnitTest *tests, size_t count,
                                      leakloop_cmocka_fixture_ *set_up,
                                      leakloop_cmocka_fixture_ *tear_down);

/* For leakloop.hpp. A loop is an error if its body has met a section that runs only once: if it has
 * made an object with this table of virtual functions, or if it has called the second. */
LEAKLOOP_API void leakloop_sections_expect_(leakloop_run *run, const void *type);
LEAKLOOP_API void leakloop_sections_refuse_(void);

#ifdef __cplusplus
}
#endif

#endif
