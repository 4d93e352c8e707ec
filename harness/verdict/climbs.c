#include "verdict/climbs.h"

#include "verdict/floors.h"

enum { SHORTEST_SAWTOOTH = 64 };

sawtooth highest_sawtooth(const series *series) {
    slice s = whole_slice(series, FIELD_SIZE);
    sawtooth highest = {0};
    for (size_t i = 1, base = 0, top = 0, rises = 0; i < s.to; i++) {
        double height = bucket(s, top) - bucket(s, base);
        if (bucket(s, i) > bucket(s, top)) {
            top = i;
            rises++;
        } else if (2 * (bucket(s, i) - bucket(s, base)) <= height) {
            sawtooth ended = {height, (top - base) * series->width};
            bool is_climb = rises >= FEWEST_REPEATS && 2 * rises > top - base;
            highest = is_climb && ended.samples >= SHORTEST_SAWTOOTH && height > highest.height
                          ? ended
                          : highest;
            base = top = i;
            rises = 0;
        }
    }
    return highest;
}

static double pace_before(const point *point) {
    return (double)(point->value - point[-1].value) /
           (double)(point->iteration - point[-1].iteration);
}

sawtooth highest_ascent(const point *points, size_t count) {
    sawtooth highest = {0};
    /* The first iteration is start-up. */
    for (size_t first = 1, last = 2; last < count; last++) {
        double pace = pace_before(&points[last]), before = pace_before(&points[last - 1]);
        if (pace <= 0) {
            first = last;
        } else if (last > first + 1 && (pace > UNEVEN * before || before > UNEVEN * pace)) {
            first = last - 1;
        }
        double height = (double)(points[last].value - points[first].value);
        if (last - first >= FEWEST_REPEATS && height > highest.height) {
            highest = (sawtooth){height, points[last].iteration - points[first].iteration};
        }
    }
    return highest;
}
