/* The subscription to the driver's calls, which feeds the ledger. For the loop's thread. Those that
 * return false say why, and the cure, in `explanation`. */
#ifndef LEAKLOOP_METERS_CUDA_WATCH_H
#define LEAKLOOP_METERS_CUDA_WATCH_H

#include "base/text.h"

/* Call once the program has initialised the driver. */
bool cuda_watch_begin(text *explanation);

/* Whether the last failure is another tool's doing: it has CUPTI, or has shut it down. */
bool cuda_watch_was_displaced(void);

/* If it may, it waits for work in flight, and plants an allocation once there is a context. */
bool cuda_watch_settle(bool may_wait, text *explanation);

/* Whether calls are still heard. */
bool cuda_watch_confirm(bool may_wait, text *explanation);

/* Gives CUPTI back. Safe after a failed begin, or none. */
void cuda_watch_end(void);

/* The same from any thread in the middle of a loop, for a profiler that is about to start. */
void cuda_watch_give_way(void);

#endif
