/* Repeats the tests of every cmocka group in a program that is linked with
 * --wrap=_cmocka_run_group_tests. */
#include <leakloop-suite.h>

#include <stdio.h>
#include <unistd.h>

typedef int run_group(const char *name, const struct CMUnitTest *tests, size_t count,
                      leakloop_cmocka_fixture_ *set_up, leakloop_cmocka_fixture_ *tear_down);
run_group __real__cmocka_run_group_tests, __wrap__cmocka_run_group_tests;

/* cmocka has renamed it. */
__attribute__((weak)) void cm_print_error(const char *format, ...);
__attribute__((weak)) void cmocka_print_error(const char *format, ...);

int __wrap__cmocka_run_group_tests(const char *name, const struct CMUnitTest *tests, size_t count,
                                   leakloop_cmocka_fixture_ *set_up,
                                   leakloop_cmocka_fixture_ *tear_down) {
    const leakloop_cmocka_calls_ calls = {__real__cmocka_run_group_tests,
                                          cmocka_print_error ? cmocka_print_error : cm_print_error};
    return leakloop_cmocka_run_(&calls, name, tests, count, set_up, tear_down);
}

/* The status of a test that calls exit(0) would pass the whole program. */
__attribute__((destructor)) static void at_exit(void) {
    if (leakloop_suite_abandoned_()) {
        fflush(NULL);
        _exit(LEAKLOOP_ERROR);
    }
}
