/* What the tests of the OpenCL meter share. */
#ifndef SUITES_HARNESS_OPENCL_H
#define SUITES_HARNESS_OPENCL_H

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include "suite.h"

#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

/* Asks in a child, since OpenCL does not survive the fork that Check makes for each test. */
static inline int suite_run_if(Suite *suite, bool (*has_platform)(void)) {
    enum { SKIPPED = 77 };
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        _exit(!has_platform());
    }
    waitpid(child, &status, 0);
    if (status != 0) {
        fputs("There is no OpenCL platform; install one, such as pocl-opencl-icd.\n", stderr);
        _exit(getenv("CI") ? EXIT_FAILURE : SKIPPED);
    }
    return suite_run(suite);
}

#endif
