#ifndef LEAKLOOP_HOOKS_THREADS_H
#define LEAKLOOP_HOOKS_THREADS_H

#include <pthread.h>

/* Visits the threads from a loop that have ended and have yet to be joined. */
void threads_each_unjoined(void (*visit)(pthread_t id, void *context), void *context);

#endif
