/* How a series rises in a run of any length, which has epochs and which nobody has made quiet for
 * its samples. docs/contributing/watch.md uses the same words. */
#ifndef LEAKLOOP_VERDICT_DRIFT_H
#define LEAKLOOP_VERDICT_DRIFT_H

#include "verdict/floors.h"

typedef enum drift_kind {
    DRIFT_NONE,
    DRIFT_INTERMITTENT, /* it gains a block now and then, and never gives one back */
    DRIFT_SURGE,        /* the last few samples have taken it far above all before */
    DRIFT_IRREGULAR,    /* a few large gains, at no regular times */
    DRIFT_TWICE,        /* two leaps alike, which a third would make a habit */
    DRIFT_SLOWING,      /* it rises throughout, and ever more slowly */
    DRIFT_RECURRING,    /* leaps alike at regular times, as once an epoch */
    DRIFT_DOUBLING,     /* a container */
    DRIFT_STEADY,
} drift_kind;

typedef struct drift {
    drift_kind kind;
    double growth[FIELDS]; /* per sample */
    double wait;           /* samples from one gain to the next */
    uint64_t span;         /* the latest samples, which show it */
} drift;

/* In bytes, for growth that is worth a suspicion though it has only just begun. */
enum { SURGE = 1 << 20 };

/* What a series is of. Separate one-off growths can fall like leaps in a sum of many stacks. */
typedef enum series_kind { SUM_OF_STACKS, ONE_SOURCE, REGROWING_SOURCE } series_kind;

drift drift_of(const series *series, series_kind series_kind);

/* From its lowest to its highest bucket, among the latest so many samples. */
double range_over(const series *series, uint64_t samples);

#endif
