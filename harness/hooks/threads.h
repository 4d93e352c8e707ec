#ifndef LEAKLOOP_HOOKS_THREADS_H
#define LEAKLOOP_HOOKS_THREADS_H

#include "hooks/holdings.h"

#define OPENCL_LOADER_PREFIX "libOpenCL"

extern HIDDEN guarded_holdings thread_totals;

/* From then on the layer tells a driver's threads from the program's, by own work. */
extern HIDDEN _Atomic bool opencl_layer_has_started;

/* Visits the threads from a loop that have ended and have yet to be joined. */
void threads_each_unjoined(void (*visit)(pthread_t id, void *context), void *context);

#endif
