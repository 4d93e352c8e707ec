/* Tells the segments of libtorch's pools from other CUDA memory, in a program that has no gauges
 * for those pools. Only their size is known, and not how much of them is in use. */
#ifndef LEAKLOOP_METERS_CUDA_LIBTORCH_H
#define LEAKLOOP_METERS_CUDA_LIBTORCH_H

#include <stdbool.h>

/* Whether this is such a program. */
bool libtorch_lacks_gauges(void);

/* For the loop's thread, as a loop begins and ends. */
void libtorch_follow(bool following);

/* For any thread, inside a call to the driver. */
bool libtorch_is_asking(bool for_pinned_memory);

#endif
