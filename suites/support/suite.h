/* What every Check program of the project does alike. */
#ifndef SUITES_SUPPORT_SUITE_H
#define SUITES_SUPPORT_SUITE_H

#include <check.h>
#include <stdio.h>
#include <stdlib.h>

static inline TCase *suite_add_patient_case(Suite *suite, const char *name) {
    /* Only there to end a hang, so it allows for Valgrind on a busy machine. */
    enum { TIMEOUT_SECONDS = 600 };
    TCase *tests = tcase_create(name);
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    suite_add_tcase(suite, tests);
    return tests;
}

/* Runs the test once for each row of the table, whose index is `_i`. */
#define add_table_test(tests, test, table)                                                         \
    tcase_add_loop_test(tests, test, 0, (int)(sizeof(table) / sizeof *(table)))

/* Returns the exit status. Check itself passes a run in which no test was selected. */
static inline int suite_run(Suite *suite) {
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int run = srunner_ntests_run(runner), failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    if (run == 0) {
        fputs("No test ran; look at CK_RUN_SUITE, CK_RUN_CASE and the tag variables.\n", stderr);
    }
    return run > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

#endif
