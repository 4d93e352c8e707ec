/* Climbs that are no leak, but that people take for one. */
#ifndef LEAKLOOP_VERDICT_CLIMBS_H
#define LEAKLOOP_VERDICT_CLIMBS_H

#include "verdict/series.h"

/* All zero where there is none. */
typedef struct sawtooth {
    double height;
    uint64_t samples;
} sawtooth;

/* Of the climbs that are longer than a batch is accumulated for, and then mostly given back. */
sawtooth highest_sawtooth(const series *series);

typedef struct point {
    uint64_t iteration;
    int64_t value;
} point;

/* For a level that is read whenever the run has doubled: of the stretches of three steps or more in
 * which it keeps its pace, as a few one-off growths do not. */
sawtooth highest_ascent(const point *points, size_t count);

#endif
