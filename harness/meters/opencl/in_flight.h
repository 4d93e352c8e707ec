/* Work that the program has queued, and callbacks that are still to come. Waiting for them before
 * each sample keeps what they hold from looking like a leak. */
#ifndef LEAKLOOP_METERS_OPENCL_IN_FLIGHT_H
#define LEAKLOOP_METERS_OPENCL_IN_FLIGHT_H

#include "meters/opencl/driver.h"

#include <stdbool.h>

/* Thread-safe. Holds on to the queue until the next sample. */
void in_flight_enqueued(cl_command_queue queue);

/* These stand in for the driver's calls. The callbacks then run as the program's work, although the
 * driver calls them. */
cl_int in_flight_set_event_callback(cl_event event, cl_int status,
                                    void (*callback)(cl_event, cl_int, void *), void *data);
cl_int in_flight_set_destructor(cl_mem memory, void (*callback)(cl_mem, void *), void *data);

void in_flight_set_loop(bool running);
void in_flight_settle(void);
void in_flight_forked(void);

#endif
