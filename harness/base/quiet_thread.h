#ifndef LEAKLOOP_BASE_QUIET_THREAD_H
#define LEAKLOOP_BASE_QUIET_THREAD_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

/* Starts a thread that takes none of the program's signals. */
static inline bool quiet_thread_start(pthread_t *thread, const pthread_attr_t *attributes,
                                      void *(*start)(void *), void *argument) {
    sigset_t all, programs;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &programs);
    bool started = pthread_create(thread, attributes, start, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &programs, NULL);
    return started;
}

#endif
