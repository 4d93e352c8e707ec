#include "verdict/shape.h"

#include "verdict/rate.h"

enum { HALF = WINDOWS / 2, QUARTER = WINDOWS / 4, LAST = WINDOWS - 1 };

/* Fewer steps than this may be unrelated one-off growths. */
enum { SEVERAL_STEPS = 4 };

/* With fewer steps than this, growth that slows down can look steady by chance. */
enum { MANY_STEPS = 32 };

/* The floor of each window, as a series of its own. */
static slice floors_of(slice s, series *floors) {
    for (size_t w = 0; w < WINDOWS; w++) {
        floors->buckets[w][s.field] =
            (int64_t)floor_of(slice_between(s, window_start(s, w), window_start(s, w + 1)));
    }
    return (slice){floors, s.field, 0, WINDOWS};
}

/* Windows are merged in pairs, to be wider than a sawtooth. */
static double pair_floor(slice s, size_t window) {
    return floor_of(slice_between(s, window_start(s, window), window_start(s, window + 2)));
}

/* The dips of a sawtooth that is wider than a window would excuse any leak beneath it. */
static bool stays_within_noise(slice s, slice tail_floors, uint64_t horizon) {
    uint64_t window = slice_length(s) * s.series->width / WINDOWS;
    series merged;
    if (window < horizon && horizon <= 2 * window && largest_dip(tail_floors) > 0) {
        for (size_t w = tail_floors.from; w < WINDOWS; w++) {
            merged.buckets[w][s.field] =
                (int64_t)floor_of(slice_between(tail_floors, w ? w - 1 : 0, w + 1));
        }
        tail_floors.series = &merged;
    }
    return is_within_noise(rise_over(tail_floors), largest_dip(tail_floors));
}

static size_t tail_start(slice s, uint64_t horizon) {
    size_t start = TAIL_START;
    while (start > 0 &&
           (window_start(s, LAST) - window_start(s, start)) * s.series->width < horizon) {
        start--;
    }
    return start;
}

static bool rises_throughout(slice s, double pace) {
    if (slice_length(s) < WINDOWS) {
        return false;
    }
    double early = pair_floor(s, HALF) - pair_floor(s, START_UP_WINDOWS);
    double late = pair_floor(s, WINDOWS - 2) - pair_floor(s, HALF);
    double mean_rise = (early + late) / (HALF - START_UP_WINDOWS);
    for (size_t w = START_UP_WINDOWS + 2; w < WINDOWS; w += 2) {
        if (pair_floor(s, w) - pair_floor(s, w - 2) < mean_rise / UNEVEN) {
            return false;
        }
    }
    return mean_rise > 0 && late >= pace * early;
}

/* Where the level that is never undercut again goes up. */
typedef struct steps {
    size_t count, buckets, longest_pause;
    double height[SEVERAL_STEPS], at[SEVERAL_STEPS]; /* the latest first */
} steps;

static steps steps_from(slice s, size_t window) {
    steps steps = {.buckets = s.to - window_start(s, window)};
    double level = bucket(s, s.to - 1);
    for (size_t i = s.to - 1, pause = 1; i-- > window_start(s, window); pause++) {
        steps.longest_pause = pause > steps.longest_pause ? pause : steps.longest_pause;
        if (bucket(s, i) < level && steps.count < SEVERAL_STEPS) {
            steps.height[steps.count] = level - bucket(s, i);
            steps.at[steps.count] = (double)i;
        }
        if (bucket(s, i) < level) {
            level = bucket(s, i);
            steps.count++;
            pause = 0;
        }
    }
    return steps;
}

/* As those of a container are that grows a chunk at a time. */
static bool are_like_clockwork(steps steps, size_t fewest) {
    return steps.count >= fewest &&
           (double)((steps.longest_pause - 1) * steps.count) <= BLUR * (double)steps.buckets;
}

/* A caching allocator finds a new high now and then, but less often than the horizon. */
static bool steps_like_a_leak(slice s, uint64_t horizon) {
    steps steps = steps_from(s, START_UP_WINDOWS);
    uint64_t pause = horizon > s.series->width ? horizon : s.series->width;
    bool often = BLUR * (double)(steps.count * pause) >= (double)(steps.buckets * s.series->width);
    return steps.count >= MANY_STEPS || often || are_like_clockwork(steps, HALF);
}

/* A level that wanders can climb for a while by chance, so it is cut a second way as a check. */
static bool is_steady(slice s, uint64_t horizon) {
    if (!rises_throughout(s, MIN_PACE) || !steps_like_a_leak(s, horizon)) {
        return false;
    }
    series floors;
    slice before_tail_ends = slice_between(s, s.from, window_start(s, WINDOWS - TAIL_START));
    return largest_dip(floors_of(s, &floors)) == 0 || slice_length(before_tail_ends) < WINDOWS ||
           rises_throughout(before_tail_ends, MIN_PACE);
}

static bool is_steady_late(slice s, uint64_t horizon) {
    slice half = last_buckets(s, slice_length(s) / 2),
          quarter = last_buckets(s, slice_length(s) / 4);
    /* On a short run the last tooth of a sawtooth rises too; the dips before it give it away. */
    if (largest_dip(slice_length(quarter) * s.series->width > horizon ? half : s) > 0) {
        return false;
    }
    /* Over a short stretch any curve looks straight, so there growth has to be new. */
    return is_steady(half, horizon) ||
           (is_steady(quarter, horizon) && 2 * rise_over(quarter) >= rise_over(half));
}

/* Four times the iterations at least double a container, wherever its steps happen to fall. */
static bool doubles(slice s) {
    double early = level_from(s, 1), middle = level_from(s, QUARTER), late = level_from(s, LAST);
    return middle > 0 && middle >= 2 * early && late >= 2 * middle && BLUR * late >= HALF * early &&
           steps_from(s, 0).count >= SEVERAL_STEPS;
}

static bool grows_by(double factor, double earlier, double later) {
    return BLUR * later >= factor * earlier && later <= BLUR * factor * earlier;
}

static bool is_geometric(slice s) {
    steps last = steps_from(s, 0);
    double factor = last.count < SEVERAL_STEPS ? 0 : last.height[0] / last.height[1];
    return could_be_container_step(factor - 1, 1) && BLUR * factor * last.at[0] >= (double)s.to &&
           grows_by(factor, last.height[2], last.height[1]) &&
           grows_by(factor, last.at[1] - last.at[2], last.at[0] - last.at[1]) &&
           grows_by(factor, last.at[2] - last.at[3], last.at[1] - last.at[2]);
}

static double pace_between(slice floors, size_t from, size_t to) {
    return rise_over(slice_between(floors, from, to + 1)) / (double)(to - from);
}

static bool has_rare_steps(slice s, uint64_t horizon) {
    steps late = steps_from(s, HALF);
    uint64_t pause = late.longest_pause * s.series->width;
    return (pause > horizon || late.count < SEVERAL_STEPS) &&
           !are_like_clockwork(steps_from(s, START_UP_WINDOWS), SEVERAL_STEPS);
}

/* A container would have grown in that time. */
static bool adds_little(slice floors) {
    double start = bucket(floors, 0) < 0 ? bucket(floors, 0) : 0, before = bucket(floors, HALF - 1);
    return steps_from(floors, 1).count < FEWEST_REPEATS ||
           !could_be_container_step(bucket(floors, LAST) - before, before - start);
}

/* The last window's floor comes too early to show a step within that window. */
static bool ends_on_a_step(slice s, size_t tail) {
    slice whole_tail = slice_between(s, window_start(s, tail), s.to);
    return rise_over(whole_tail) > 0 && largest_dip(whole_tail) == 0;
}

shape shape_of(const series *series, field field, uint64_t horizon) {
    slice s = telling_slice(series, field);
    if (slice_length(s) < WINDOWS) {
        return (shape){0};
    }
    struct series storage;
    slice floors = floors_of(s, &storage);
    slice tail = slice_between(floors, tail_start(s, horizon), WINDOWS);
    double rise = rise_over(tail), dip = largest_dip(tail);
    shape shape = {.quiet = rise == 0 && dip == 0 && !ends_on_a_step(s, tail.from),
                   .within_noise = stays_within_noise(s, tail, horizon),
                   .rises_only = rise > 0 && dip == 0};
    if (!shape.quiet) {
        slice whole = whole_slice(series, field);
        shape.has_slowed =
            pace_between(floors, HALF, LAST) <= MIN_PACE * pace_between(floors, 1, HALF);
        shape.slows = pace_between(floors, LAST - QUARTER, LAST) <=
                      MIN_PACE * MIN_PACE * pace_between(floors, QUARTER - 1, HALF - 1);
        steps steps = steps_from(s, START_UP_WINDOWS);
        shape.always_rises = steps.count + 1 == steps.buckets;
        /* What rises in every single iteration needs no pace, which random sizes would blur. */
        shape.never_rests = shape.always_rises && series->width == 1;
        shape.steady = shape.never_rests || is_steady(s, horizon);
        shape.sure = shape.never_rests || (shape.steady && steps.count >= MANY_STEPS &&
                                           rises_throughout(s, 1 - RATE_NOISE));
        shape.steady_late = !shape.slows && is_steady_late(s, horizon);
        shape.adds_little = adds_little(floors);
        shape.doubles = !shape.within_noise && !shape.adds_little && doubles(whole);
        shape.geometric = is_geometric(whole);
        shape.pauses = has_rare_steps(s, horizon);
    }
    return shape;
}
