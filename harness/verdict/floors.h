/* The lowest levels in stretches of a series. All that is judged is built from these, since a
 * sawtooth or a batch leaves them alone. */
#ifndef LEAKLOOP_VERDICT_FLOORS_H
#define LEAKLOOP_VERDICT_FLOORS_H

#include "verdict/series.h"

#include <stdbool.h>

/* A series is cut into this many windows, so no fewer samples have a shape. The first pair of them
 * holds the start-up. */
enum { WINDOWS = 16, START_UP_WINDOWS = 2 };

/* The last window starts 2.5 times as far into the run as this one, so a container that doubles
 * always takes a step in between. */
enum { TAIL_START = 6 };

/* What happens twice may be chance, or start-up. */
enum { FEWEST_REPEATS = 3 };

/* A filling cache slows down; a leak keeps this much of its pace from one half to the next. */
static const double MIN_PACE = 0.7;

/* By this factor the stretches of one steady growth may differ, since a rare leak has one step in
 * some and two in others. */
static const double UNEVEN = 3;

/* Buckets blur when a step comes, and so how steps and the waits between them compare. */
static const double BLUR = 1.25;

/* Containers grow by at least this share of their size at a time. */
static const double CONTAINER_GROWTH = 0.5;

static inline bool could_be_container_step(double added, double before) {
    return BLUR * added > CONTAINER_GROWTH * before;
}

/* Some of the buckets of one field. */
typedef struct slice {
    const series *series;
    field field;
    size_t from, to;
} slice;

static inline slice whole_slice(const series *series, field field) {
    return (slice){series, field, 0, series->length};
}

static inline size_t slice_length(slice s) { return s.to - s.from; }

static inline slice slice_between(slice s, size_t from, size_t to) {
    return (slice){s.series, s.field, from, to};
}

static inline slice last_buckets(slice s, size_t count) {
    return slice_between(s, s.to - count, s.to);
}

static inline double bucket(slice s, size_t index) {
    return (double)s.series->buckets[index][s.field];
}

static inline double rise_over(slice s) { return bucket(s, s.to - 1) - bucket(s, s.from); }

static inline size_t window_start(slice s, size_t window) {
    return s.from + window * slice_length(s) / WINDOWS;
}

/* The first bucket that the series has seen whole. */
size_t first_bucket(const series *series);

/* Leaves out what the series has not seen, as far as that leaves enough to judge. */
slice telling_slice(const series *series, field field);

double floor_of(slice s);

/* The level that is never undercut from the start of that window on. */
double level_from(slice s, size_t window);

/* The furthest that it falls below an earlier bucket. */
double largest_dip(slice s);

bool rises_each_time(slice s);

/* Whether it rises above all before in each of a dozen stretches, of the last three quarters or of
 * some later part. The highs of a demand that only varies come ever more rarely. */
bool keeps_making_highs(const series *series);

/* Whether dips this large account for such a rise. */
bool is_within_noise(double rise, double dip);

#endif
