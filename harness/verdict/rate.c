#include "verdict/rate.h"

/* The least-squares slope of the level that is never undercut again, which ignores a sawtooth. */
static double slope(slice s, size_t from, size_t to) {
    if (to <= from + 1) {
        return 0;
    }
    double centre = (double)(from + to - 1) / 2, moment = 0, spread = 0;
    double base = floor_of(slice_between(s, from, s.to));
    double level = floor_of(slice_between(s, to - 1, s.to));
    for (size_t i = to; i-- > from;) {
        level = bucket(s, i) < level ? bucket(s, i) : level;
        moment += ((double)i - centre) * (level - base);
        spread += ((double)i - centre) * ((double)i - centre);
    }
    return moment / spread / (double)s.series->width;
}

double fitted_growth(const series *series, field field) {
    slice s = telling_slice(series, field);
    if (slice_length(s) < WINDOWS) {
        return recent_slope(series, field);
    }
    /* The last tooth has had no chance to fall yet. */
    size_t to = largest_dip(s) > 0 ? window_start(s, WINDOWS - START_UP_WINDOWS) : s.to;
    size_t from = window_start(s, START_UP_WINDOWS), first = first_bucket(series);
    double whole = slope(s, from < first && first <= s.to / 2 ? first : from, to);
    double late = slope(s, window_start(s, WINDOWS / 2 + 1), to);
    /* The longer view is the more precise, unless it takes in start-up growth or a late start. */
    return whole > (1 + RATE_NOISE) * late || late > (1 + RATE_NOISE) * whole ? late : whole;
}

double mean_growth(const series *series, field field) {
    slice s = whole_slice(series, field);
    return (bucket(s, s.to - 1) - floor_of(s)) / (double)series->samples;
}

/* Between two pairs of windows. */
static double growth_since(const series *series, field field, size_t window) {
    slice s = telling_slice(series, field);
    if (slice_length(s) < WINDOWS) {
        return 0;
    }
    double early = floor_of(slice_between(s, window_start(s, window), window_start(s, window + 2)));
    size_t distance = window_start(s, WINDOWS - 2) - window_start(s, window);
    return (level_from(s, WINDOWS - 2) - early) / (double)(distance * series->width);
}

double floor_growth(const series *series, field field) {
    return growth_since(series, field, START_UP_WINDOWS);
}

double late_floor_growth(const series *series, field field) {
    return growth_since(series, field, WINDOWS / 2);
}

static slice later_half(const series *series, field field) {
    size_t first = first_bucket(series);
    size_t seen = series->length > first ? series->length - first : 0;
    return last_buckets(whole_slice(series, field), seen ? seen / 2 + 1 : 0);
}

double recent_slope(const series *series, field field) {
    slice half = later_half(series, field);
    return slope(half, half.from, half.to);
}

double recent_growth(const series *series, field field) {
    slice half = later_half(series, field);
    if (slice_length(half) >= WINDOWS) {
        return late_floor_growth(series, field) > 0 ? recent_slope(series, field) : 0;
    }
    /* One step is a one-off, and a level that has fallen back is a batch or a sawtooth. */
    size_t middle = half.from + slice_length(half) / 2;
    bool keeps_rising = middle + 1 < half.to && largest_dip(half) == 0 &&
                        bucket(half, half.from) < bucket(half, middle) &&
                        bucket(half, middle) < bucket(half, half.to - 1);
    return keeps_rising ? recent_slope(series, field) : 0;
}
