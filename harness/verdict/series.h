/* A series of samples in constant space. Only minima matter to the verdict, so each bucket keeps
 * the lowest of its samples, and buckets merge in pairs when there are too many. */
#ifndef LEAKLOOP_VERDICT_SERIES_H
#define LEAKLOOP_VERDICT_SERIES_H

#include "base/amount.h"

#include <stddef.h>

enum { SERIES_BUCKETS = 128 };

typedef enum field { FIELD_SIZE, FIELD_COUNT, FIELDS } field;

typedef struct series {
    uint64_t width;   /* samples in a full bucket */
    uint64_t room;    /* samples that still fit in the last bucket */
    uint64_t samples; /* all so far */
    uint64_t first;   /* the samples before this one say nothing about the trend */
    uint64_t gains;   /* samples with more blocks than any before */
    int64_t most_blocks;
    uint64_t streak; /* the latest samples in a row that were each larger than any before */
    int64_t largest, largest_before_streak;
    size_t length; /* buckets in use */
    int64_t buckets[SERIES_BUCKETS][FIELDS];
} series;

void series_init(series *series, uint64_t width);

/* For something first seen now: it has been zero for as long as `peer` has been sampled. */
void series_init_beside(series *late, const series *peer);

void series_add(series *series, amount sample);

#endif
