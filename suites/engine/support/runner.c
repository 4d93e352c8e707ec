#include "runner.h"
#include "device.h"
#include "owned.h"
#include "suite.h"

#include <engine/opencl.h>
#include <stdio.h>
#include <stdlib.h>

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
    TCase *tests = suite_add_patient_case(suite, name);
    tcase_add_checked_fixture(tests, set_up, tear_down);

    return tests;
}

static bool run_tests(Suite *suite) {

    /* A child forked after PoCL has started hangs, and starting it in each child is slow. */
    if (usual_backend != &cpu_backend) {
        setenv("CK_FORK", "no", 1);
    }
    bool passed = suite_run(suite) == EXIT_SUCCESS;
    reset();
    return passed;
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
