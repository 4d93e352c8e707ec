#include "runner.h"
#include "owned.h"

#include <engine/backend.h>
#include <stdio.h>
#include <stdlib.h>

/* Only there to end a hang, so it allows for Valgrind on a busy machine. */
enum { TIMEOUT_SECONDS = 600 };

static const backend *usual_backend;

static void reset(void) {
    release_owned();
    backend_set_default(usual_backend);
}

TCase *add_case(Suite *suite, const char *name) {
    TCase *tests = tcase_create(name);
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    /* Check skips the teardown of a failed test, which with CK_FORK=no the next one has to do. */
    tcase_add_checked_fixture(tests, reset, reset);
    suite_add_tcase(suite, tests);
    return tests;
}

int main(void) {
    usual_backend = backend_default();
    SRunner *runner = srunner_create(test_suite());
    srunner_run_all(runner, CK_ENV);
    int run = srunner_ntests_run(runner);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    reset();
    if (run == 0) {
        fputs("No test ran; look at CK_RUN_SUITE, CK_RUN_CASE and the tag variables.\n", stderr);
    }
    return run > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
