#include "runner.h"
#include "device.h"
#include "owned.h"

#include <engine/opencl.h>
#include <stdio.h>
#include <stdlib.h>

/* Only there to end a hang, so it allows for Valgrind on a busy machine. */
enum { TIMEOUT_SECONDS = 600 };

static const backend *usual_backend;
static size_t device_bytes_before_test;

static void reset(void) {
    release_owned();
    backend_set_default(usual_backend);
}

/* Check skips the teardown of a failed test, which with CK_FORK=no the next one has to do. */
static void set_up(void) {
    reset();
    device_bytes_before_test = opencl_bytes_in_use();
}

/* No checker of the heap can see a lost block of the pool. */
static void tear_down(void) {
    reset();
    ck_assert_uint_eq(opencl_bytes_in_use(), device_bytes_before_test);
}

TCase *add_case(Suite *suite, const char *name) {
    TCase *tests = tcase_create(name);
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    suite_add_tcase(suite, tests);
    return tests;
}

static bool run_tests(Suite *suite) {
    SRunner *runner = srunner_create(suite);
    /* A child forked after PoCL has started hangs, and starting it in each child is slow. */
    if (usual_backend != &cpu_backend) {
        srunner_set_fork_status(runner, CK_NOFORK);
    }
    srunner_run_all(runner, CK_ENV);
    int run = srunner_ntests_run(runner);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    reset();
    if (run == 0) {
        fputs("No test ran; look at CK_RUN_SUITE, CK_RUN_CASE and the tag variables.\n", stderr);
    }
    return run > 0 && failed == 0;
}

int main(int argc, char **argv) {
    int status = choose_device(argc, argv);
    if (status != EXIT_SUCCESS) {
        return status;
    }
    usual_backend = backend_default();
    Suite *suite = test_suite();
    bool passed = suite && run_tests(suite);
    if (!opencl_close()) {
        fprintf(stderr, "%s\n", engine_error());
        return EXIT_FAILURE;
    }
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
