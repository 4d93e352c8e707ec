/* The first function of each counted thread. A sanitizer's own comes after it, so until the
 * program's function is called nothing here may touch the sanitizer. */
#ifndef LEAKLOOP_HOOKS_THREAD_START_H
#define LEAKLOOP_HOOKS_THREAD_START_H

#include <pthread.h>
#include <stdbool.h>

typedef struct thread_start {
    void *(*posix)(void *argument);
    int (*c11)(void *argument);
    void *argument;
    bool is_own_work; /* a driver's thread, started from inside a call to the driver */
    void (*on_end)(struct thread_start *start); /* however the thread ends */
    pthread_t id;
    _Atomic int id_state;
} thread_start;

/* Fills in `id`. The thread may free its creator's copy, so that is read only while the thread has
 * yet to start, and is kept from starting. */
void thread_start_learn_id(thread_start *start, const pthread_t *id);

/* Each takes a thread_start. */
void *thread_start_posix(void *start);
int thread_start_c11(void *start);

/* What the calling thread was started with, or NULL. */
thread_start *thread_start_of_this_thread(void);

#endif
