/* The only ways to wait inside an interposed call. Neither is a cancellation point. */
#ifndef LEAKLOOP_BASE_LOCK_H
#define LEAKLOOP_BASE_LOCK_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* For a few instructions of bookkeeping, and never across a call of the program's. Its holder gets
 * no signal, so no handler can call back in, jump out, or park the thread as a collector does.
 * Starts as {0}. */
typedef struct lock {
    pthread_mutex_t mutex;
    uint64_t holders_signals;
} lock;

void lock_take(lock *lock);
void lock_give(lock *lock);

/* For a forked child. Returns whether a thread of the parent was half way through a change. */
bool lock_reset(lock *lock);

/* A tenth of a millisecond. */
void nap(void);

#endif
