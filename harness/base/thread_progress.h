#ifndef LEAKLOOP_BASE_THREAD_PROGRESS_H
#define LEAKLOOP_BASE_THREAD_PROGRESS_H

#include <stdbool.h>

/* Waits until every other thread has got past the few instructions that it was at: it has been seen
 * asleep in a system call, or has run for a whole tick of the clock. Returns false if that is not
 * so within about two seconds. For one thread at a time, which may be inside an interposed call. */
bool await_other_threads(void);

#endif
