/* A watched process counts its steps in a file, so that a child which takes none can go by them. */
#ifndef LEAKLOOP_DRIVERS_WATCH_PARENT_STEPS_H
#define LEAKLOOP_DRIVERS_WATCH_PARENT_STEPS_H

#include <stdbool.h>
#include <stdint.h>

/* Adds one to this process's count. */
void parent_steps_publish(void);

/* Of the nearest ancestor that has taken a step; 0 while there is none. */
int parent_steps_pid(void);

/* How many that one has taken since the last call that `takes` them. */
uint64_t parent_steps_due(bool takes);

#endif
