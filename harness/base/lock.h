/* The only ways to wait inside an interposed call. Neither is a cancellation point. */
#ifndef LEAKLOOP_BASE_LOCK_H
#define LEAKLOOP_BASE_LOCK_H

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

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

/* A tenth of a millisecond. A new thread calls it before a sanitizer knows of that thread, so it is
 * compiled with its caller: no attribute keeps ThreadSanitizer from a function's entry. */
static inline void nap(void) {
    int saved_errno = errno;
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 100000}, NULL);
    errno = saved_errno;
}

#endif
