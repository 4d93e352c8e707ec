/* A bare name such as `step` may match several native functions: a trainer's, its layers' and its
 * scheduler's. This makes one step of each round of them. */
#ifndef LEAKLOOP_DRIVERS_WATCH_NAMESAKES_H
#define LEAKLOOP_DRIVERS_WATCH_NAMESAKES_H

#include <stdbool.h>

/* For a detour's callback. A call within another never does. Of the others, a round ends when one
 * function has its second turn. */
bool namesake_begins_step(const char *wanted);

#endif
