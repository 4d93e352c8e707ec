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

#endif
