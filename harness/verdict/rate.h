/* How fast one field of one series grows, per sample. */
#ifndef LEAKLOOP_VERDICT_RATE_H
#define LEAKLOOP_VERDICT_RATE_H

#include "verdict/floors.h"

/* How far two measures of one rate may differ. */
static const double RATE_NOISE = 0.12;

/* The most precise figure for growth that is steady. */
double fitted_growth(const series *series, field field);

/* From the first level to the last, for growth that comes in rare steps. */
double mean_growth(const series *series, field field);

/* Of the floor after the start-up, whatever its shape. */
double floor_growth(const series *series, field field);

/* The same over the last half, by when buffers have filled. */
double late_floor_growth(const series *series, field field);

/* Over the later half of what the series has seen, however few samples that is. */
double recent_slope(const series *series, field field);

/* That, or 0 unless it is still rising. */
double recent_growth(const series *series, field field);

#endif
