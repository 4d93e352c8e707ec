/* A loop of quick iterations can end before a worker that it has woken is ever scheduled. Letting
 * such threads run first makes a sample the same on a busy machine as on an idle one. */
#ifndef LEAKLOOP_METERS_OTHER_THREADS_H
#define LEAKLOOP_METERS_OTHER_THREADS_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { MAX_BUSY_THREADS = 256 };

/* One that has outlasted a wait. */
typedef struct busy_thread {
    pid_t id;
    unsigned strikes;
    int64_t cpu_time; /* at the end of the last wait */
} busy_thread;

/* Starts as {0}. */
typedef struct other_threads {
    busy_thread busy[MAX_BUSY_THREADS];
    size_t busy_count;
} other_threads;

/* Returns once no other thread is ready to run, apart from those that never rest and have had a
 * turn. */
void other_threads_let_finish(other_threads *threads);

#endif
