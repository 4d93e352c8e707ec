/* What one field of one series looks like. docs/verdict.md uses the same words. */
#ifndef LEAKLOOP_VERDICT_SHAPE_H
#define LEAKLOOP_VERDICT_SHAPE_H

#include "verdict/series.h"

#include <stdbool.h>

/* A series is cut into this many windows, so no fewer samples can be judged. */
enum { SHAPE_WINDOWS = 16 };

typedef struct shape {
    bool quiet;        /* the tail's floors are equal */
    bool calm;         /* they rise by no more than their dips explain */
    bool rises_only;   /* they rise in the tail, and never dip there */
    bool steady;       /* the floors rise throughout, and keep their pace */
    bool steady_late;  /* they do so in the last half, at least */
    bool sure;         /* steady at nearly full pace, over enough steps to be sure of it */
    bool slows;        /* the last quarter rises at most half as much as the second */
    bool stair;        /* they rise by ever larger, ever rarer steps */
    bool geometric;    /* their last steps, and the waits for them, grow by one factor */
    bool pauses;       /* they stand still for whole windows of the last half */
    bool rising;       /* they rose late in the run, and are not slowing down much */
    size_t steps;      /* how often they rise */
    double late_share; /* what the last half adds, as a share of the growth before it */
    double growth;     /* per sample */
} shape;

/* The tail spans at least `horizon` samples, so that a leak which recurs that often shows in it. */
shape shape_of(const series *series, field field, uint64_t horizon);

/* The lowest of the buckets from `from` up to `to`. */
double floor_between(const series *series, field field, size_t from, size_t to);

/* The growth per sample of the floor over the last seven eighths of the run, whatever its shape. */
double floor_growth(const series *series, field field);

/* The same over the last half, by when buffers have filled. */
double late_floor_growth(const series *series, field field);

/* The same over the later half of what the series has seen, however few samples that is. */
double recent_growth(const series *series, field field);

#endif
