/* The user's own counters, as meters. The caller keeps these calls apart from each other and from
 * any running loop. */
#ifndef LEAKLOOP_METERS_GAUGES_H
#define LEAKLOOP_METERS_GAUGES_H

#include "meters/meter.h"

/* These two return NULL, or why not. */
const char *gauge_add(const leakloop_gauge *gauge);
const char *gauge_remove(const char *name);

size_t gauge_count(void);
const meter *gauge_at(size_t index);
const meter *gauge_named(const char *name); /* NULL if there is none */

enum { PINNED_MEMORY = -1 };

/* What the gauge says that a pool has taken from CUDA, and on which device. 0 for other gauges. */
int64_t gauge_reserve(size_t index, int *device);
bool gauges_have_reserve(bool on_a_device);

#endif
