/* Check's timeout for each run of a forked test, where Check itself would allow one for them all.
 */
#ifndef LEAKLOOP_DRIVERS_SUITES_DEADLINE_H
#define LEAKLOOP_DRIVERS_SUITES_DEADLINE_H

#include <stdbool.h>
#include <time.h>

/* Once in the test's process. With a zero timeout the calls below do nothing. Returns false if the
 * system has no timer to give. */
bool deadline_prepare(struct timespec timeout);

void deadline_start(void);
void deadline_stop(void);

#endif
