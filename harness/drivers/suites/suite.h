/* What the adapters need besides the calls of leakloop-suite.h. */
#ifndef LEAKLOOP_DRIVERS_SUITES_SUITE_H
#define LEAKLOOP_DRIVERS_SUITES_SUITE_H

#include <leakloop-suite.h>

/* Writes an error on standard error, and returns false. */
bool suite_refuse(const char *why);

/* Accounts for a test that was started and never finished, if there is one. */
void suite_close_interrupted_test(void);

/* Whether the test that was finished last passed at first, and then did not. */
bool suite_was_interrupted(void);

#endif
