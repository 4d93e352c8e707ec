/* Whether the program uses OpenCL, found out without starting it. */
#ifndef LEAKLOOP_METERS_OPENCL_PRESENCE_H
#define LEAKLOOP_METERS_OPENCL_PRESENCE_H

#include "meters/meter.h"

/* For a process in which the layer has given no sign of life: blind, with `cure`, if a driver is at
 * work all the same. */
meter_availability opencl_without_layer(const char *cure, text *explanation);

/* The loader's function of that name, or NULL. */
void *opencl_loader_function(const char *name);

#endif
