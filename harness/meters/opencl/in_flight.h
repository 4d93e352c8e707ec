/* Work that the program has queued, and callbacks that are still to come. Waiting for them before
 * each sample keeps what they hold from looking like a leak. */
#ifndef LEAKLOOP_METERS_OPENCL_IN_FLIGHT_H
#define LEAKLOOP_METERS_OPENCL_IN_FLIGHT_H

#include "meters/opencl/driver.h"

#include <stdbool.h>

/* Thread-safe. Holds on to the queue until the next sample. */
void in_flight_enqueued(cl_command_queue queue);

typedef enum callback_kind { ON_EVENT, ON_DESTRUCTION, ON_SVM_FREE } callback_kind;

/* Replaces a callback and its data, which follows it, with ones that run it as the program's work
 * although the driver calls it. Returns a token for in_flight_forget(), should the driver refuse.
 */
uintptr_t in_flight_wrap(callback_kind kind, uintptr_t function_and_data[2]);
void in_flight_forget(uintptr_t token);

void in_flight_set_loop(bool running);
void in_flight_settle(bool may_wait);

#endif
