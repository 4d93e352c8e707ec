/* main() for the engine's test programs and the gate. */
#ifndef SUPPORT_RUNNER_H
#define SUPPORT_RUNNER_H

#include <check.h>

/* Each program defines this. */
Suite *test_suite(void);

/* Adds a case whose tests may use owned.h. */
TCase *add_case(Suite *suite, const char *name);

#endif
