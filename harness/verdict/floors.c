#include "verdict/floors.h"

/* Noise rises as far as it dips, give or take. */
static const double MAX_RISE_PER_DIP = 2.0;

size_t first_bucket(const series *series) {
    return (size_t)((series->first + series->width - 1) / series->width);
}

slice telling_slice(const series *series, field field) {
    size_t first = first_bucket(series), quarter = series->length / 4;
    size_t latest_start = series->length - quarter < WINDOWS ? 0 : quarter;
    return (slice){series, field, first < latest_start ? first : latest_start, series->length};
}

double floor_of(slice s) {
    double floor = bucket(s, s.from);
    for (size_t i = s.from + 1; i < s.to; i++) {
        floor = bucket(s, i) < floor ? bucket(s, i) : floor;
    }
    return floor;
}

double level_from(slice s, size_t window) {
    return floor_of(slice_between(s, window_start(s, window), s.to));
}

double largest_dip(slice s) {
    double high = bucket(s, s.from), dip = 0;
    for (size_t i = s.from + 1; i < s.to; i++) {
        high = bucket(s, i) > high ? bucket(s, i) : high;
        dip = high - bucket(s, i) > dip ? high - bucket(s, i) : dip;
    }
    return dip;
}

bool rises_each_time(slice s) {
    size_t i = s.from + 1;
    while (i < s.to && bucket(s, i) > bucket(s, i - 1)) {
        i++;
    }
    return i == s.to;
}

enum { STRETCHES = 12 };

static bool makes_highs_throughout(slice all, size_t span) {
    size_t from = all.to - span, at = 0;
    double high = bucket(all, 0);
    for (size_t stretch = 0; stretch <= STRETCHES; stretch++) {
        double before = high;
        for (; at < from + stretch * span / STRETCHES; at++) {
            high = bucket(all, at) > high ? bucket(all, at) : high;
        }
        if (stretch > 0 && high == before) {
            return false;
        }
    }
    return true;
}

bool keeps_making_highs(const series *series) {
    slice all = whole_slice(series, FIELD_SIZE);
    for (size_t span = 3 * all.to / 4; span >= STRETCHES; span /= 2) {
        if (makes_highs_throughout(all, span)) {
            return true;
        }
    }
    return false;
}

bool is_within_noise(double rise, double dip) { return rise <= MAX_RISE_PER_DIP * dip; }
