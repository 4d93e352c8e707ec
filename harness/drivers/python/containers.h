#ifndef LEAKLOOP_DRIVERS_PYTHON_CONTAINERS_H
#define LEAKLOOP_DRIVERS_PYTHON_CONTAINERS_H

#include <leakloop.h>

/* For each look. The length of the longest watched container that has grown all along, or 0. */
int64_t containers_longest_filling(const leakloop_run *run);

/* For an object whose growth is known to end. It need not be a watched container. */
void containers_excuse(uintptr_t object);

#endif
