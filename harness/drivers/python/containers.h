#ifndef LEAKLOOP_DRIVERS_PYTHON_CONTAINERS_H
#define LEAKLOOP_DRIVERS_PYTHON_CONTAINERS_H

#include <stdint.h>

/* For an object whose growth is known to end. It need not be a watched container. */
void containers_excuse(uintptr_t object);

#endif
