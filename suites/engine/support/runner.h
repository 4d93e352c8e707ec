/* main() for the engine's test programs and the gate, which all take `--device cpu|opencl`. */
#ifndef SUPPORT_RUNNER_H
#define SUPPORT_RUNNER_H

#include <check.h>

/* Each program defines this. The chosen device is already the default back end. A program that
 * cannot run says why and returns NULL. */
Suite *test_suite(void);

/* Adds a case whose tests may use owned.h. */
TCase *add_case(Suite *suite, const char *name);

#endif
