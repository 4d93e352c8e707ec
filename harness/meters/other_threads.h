/* A loop of quick iterations can end before a worker that it has woken is ever scheduled. Letting
 * such threads run first makes a sample the same on a busy machine as on an idle one. */
#ifndef LEAKLOOP_METERS_OTHER_THREADS_H
#define LEAKLOOP_METERS_OTHER_THREADS_H

#include <stddef.h>
#include <sys/types.h>

enum { MAX_TIRELESS = 256 };

/* Starts as {0}. */
typedef struct other_threads {
    pid_t tireless[MAX_TIRELESS]; /* an entry for each time that a thread outlasted the wait */
    size_t tireless_count;
} other_threads;

/* Returns once no other thread is ready to run, apart from those that never rest. */
void other_threads_let_finish(other_threads *threads);

#endif
