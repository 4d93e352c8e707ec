#include "verdict/shape.h"

#include <math.h>

enum { WINDOWS = SHAPE_WINDOWS, PAIRS = WINDOWS / 2, LAST = WINDOWS - 1 };

/* The last window starts 2.5 times as far into the run as this one, so a container that doubles
 * always takes a step in between. */
enum { TAIL_START = 6 };

/* Two sawtooth periods or rings never line up well enough to fake a trend over a longer span. */
enum { HORIZONS_THAT_OUTLAST_NOISE = 10 };

/* With fewer steps than this, growth that slows down can look steady by chance. */
enum { MANY_STEPS = 32 };

/* In steps per horizon, with some slack for where the steps fall. */
static const double MIN_FREQUENCY = 0.85;
/* A filling cache slows down; a leak keeps its pace. */
static const double MIN_PACE = 0.7, MIN_LATE_PACE = 0.8, SURE_PACE = 0.9;
/* Noise rises as far as it dips, give or take. */
static const double MAX_RISE_PER_DIP = 2.0;
/* Four times the iterations give a doubling container rises four times as large. */
static const double MIN_STAIR_RATIO = 2.25;
/* Four times the iterations at least double it, wherever its steps happen to fall. */
static const double MIN_DOUBLING_RATIO = 1.9;
/* Containers grow by a half or more at a time, and buckets blur when they do. */
static const double MIN_STEP_FACTOR = 1.4, STEP_TOLERANCE = 1.25;

/* Some of a series' buckets. */
typedef struct span {
    const series *series;
    field field;
    size_t from, to;
} span;

typedef struct floors {
    double of[WINDOWS];
} floors;

static double lower(double a, double b) { return a < b ? a : b; }

static size_t span_length(span s) { return s.to - s.from; }

static span between(span s, size_t from, size_t to) { return (span){s.series, s.field, from, to}; }

static double bucket(span s, size_t index) { return (double)s.series->buckets[index][s.field]; }

static double lowest(span s) {
    double floor = bucket(s, s.from);
    for (size_t i = s.from + 1; i < s.to; i++) {
        floor = lower(floor, bucket(s, i));
    }
    return floor;
}

double floor_between(const series *series, field field, size_t from, size_t to) {
    return lowest((span){series, field, from, to});
}

static size_t window_start(span s, size_t window) {
    return s.from + window * span_length(s) / WINDOWS;
}

static floors floors_of(span s) {
    floors f;
    for (size_t w = 0; w < WINDOWS; w++) {
        f.of[w] = lowest(between(s, window_start(s, w), window_start(s, w + 1)));
    }
    return f;
}

static double largest_dip(const floors *f, size_t from) {
    double high = f->of[from], dip = 0;
    for (size_t w = from + 1; w < WINDOWS; w++) {
        high = f->of[w] > high ? f->of[w] : high;
        dip = high - f->of[w] > dip ? high - f->of[w] : dip;
    }
    return dip;
}

static bool ever_dips(span s) {
    for (size_t i = s.from + 1; i < s.to; i++) {
        if (bucket(s, i) < bucket(s, i - 1)) {
            return true;
        }
    }
    return false;
}

static size_t count_rises(const floors *f, size_t from) {
    size_t rises = 0;
    for (size_t w = from + 1; w < WINDOWS; w++) {
        rises += f->of[w] > f->of[w - 1];
    }
    return rises;
}

/* The dips of a sawtooth that is wider than a window would excuse any leak beneath it. */
static bool is_calm(span s, floors f, size_t tail, uint64_t horizon) {
    uint64_t window = span_length(s) * s.series->width / WINDOWS;
    if (window < horizon && horizon <= 2 * window && largest_dip(&f, tail) > 0) {
        for (size_t w = LAST; w > 0; w--) {
            f.of[w] = lower(f.of[w], f.of[w - 1]);
        }
    }
    return f.of[LAST] - f.of[tail] <= MAX_RISE_PER_DIP * largest_dip(&f, tail);
}

static size_t tail_start(span s, uint64_t horizon) {
    size_t start = TAIL_START;
    while (start > 0 &&
           (window_start(s, LAST) - window_start(s, start)) * s.series->width < horizon) {
        start--;
    }
    return start;
}

/* Windows are merged in pairs, to be wider than a sawtooth. The first pair holds the start-up. */
static bool rises_throughout(span s, double pace) {
    if (span_length(s) < WINDOWS) {
        return false;
    }
    floors f = floors_of(s);
    double pair[PAIRS];
    for (size_t p = 0; p < PAIRS; p++) {
        pair[p] = lower(f.of[2 * p], f.of[2 * p + 1]);
    }
    double early = pair[PAIRS / 2] - pair[1], late = pair[PAIRS - 1] - pair[PAIRS / 2];
    double mean_rise = (early + late) / (PAIRS - 2);
    for (size_t p = 2; p < PAIRS; p++) {
        if (pair[p] - pair[p - 1] < mean_rise / 3) {
            return false;
        }
    }
    return mean_rise > 0 && late >= pace * early;
}

typedef struct steps {
    size_t count, buckets, longest_pause;
} steps;

/* Where the level that is never undercut again goes up, after the start-up. */
static steps steps_of(span s) {
    steps steps = {.buckets = s.to - window_start(s, 2)};
    double level = bucket(s, s.to - 1);
    for (size_t i = s.to - 1, pause = 1; i-- > window_start(s, 2); pause++) {
        steps.longest_pause = pause > steps.longest_pause ? pause : steps.longest_pause;
        if (bucket(s, i) < level) {
            level = bucket(s, i);
            steps.count++;
            pause = 0;
        }
    }
    return steps;
}

/* A caching allocator finds a new high now and then, but less often than the horizon, and not like
 * clockwork as a container does that grows a chunk at a time. */
static bool steps_like_a_leak(span s, uint64_t horizon) {
    steps steps = steps_of(s);
    uint64_t pause = horizon > s.series->width ? horizon : s.series->width;
    bool often = (double)((steps.count + 1) * pause) >=
                 MIN_FREQUENCY * (double)(steps.buckets * s.series->width);
    bool regularly = steps.count >= PAIRS && (double)((steps.longest_pause - 1) * steps.count) <=
                                                 STEP_TOLERANCE * (double)steps.buckets;
    return steps.count >= MANY_STEPS || often || regularly;
}

/* A level that wanders can climb for a while by chance, so it is cut a second way as a check. */
static bool is_steady(span s, uint64_t horizon, double pace) {
    if (!rises_throughout(s, pace) || !steps_like_a_leak(s, horizon)) {
        return false;
    }
    floors f = floors_of(s);
    span first_part = between(s, s.from, s.from + span_length(s) * 2 / 3);
    return largest_dip(&f, 0) == 0 || span_length(first_part) < WINDOWS ||
           rises_throughout(first_part, MIN_PACE);
}

static double rise_over(span s) { return bucket(s, s.to - 1) - bucket(s, s.from); }

static bool is_steady_late(span s, uint64_t horizon) {
    span half = between(s, s.to - span_length(s) / 2, s.to);
    span quarter = between(s, s.to - span_length(s) / 4, s.to);
    /* On a short run the last tooth of a sawtooth rises too; the dips before it give it away. */
    bool is_long = span_length(quarter) * s.series->width >= HORIZONS_THAT_OUTLAST_NOISE * horizon;
    if (ever_dips(is_long ? half : s)) {
        return false;
    }
    /* Over a short stretch any curve looks straight, so there growth has to be new. */
    return is_steady(half, horizon, MIN_LATE_PACE) ||
           (is_steady(quarter, horizon, MIN_PACE) && 2 * rise_over(quarter) >= rise_over(half));
}

/* The level that is never undercut from `sixty_fourths` of the run onward. */
static double level_from(span s, size_t sixty_fourths) {
    return lowest(between(s, s.to * sixty_fourths / 64, s.to));
}

/* Three one-off growths of increasing size are not a stair; a doubling container takes more steps.
 */
static bool takes_many_steps(span s) {
    enum { MIN_STEPS = 4 };
    size_t steps = 0;
    for (size_t from = 1; from < 64; from++) {
        steps += level_from(s, from) > level_from(s, from - 1);
    }
    return steps >= MIN_STEPS;
}

static bool is_stair(span s) {
    double first = level_from(s, 4) - level_from(s, 1);
    double second = level_from(s, 16) - level_from(s, 4);
    double third = level_from(s, 60) - level_from(s, 16);
    return first > 0 && second >= MIN_STAIR_RATIO * first && third >= MIN_STAIR_RATIO * second &&
           takes_many_steps(s);
}

static bool is_doubling(span s) {
    double early = level_from(s, 4), middle = level_from(s, 16), late = level_from(s, 60);
    return middle > 0 && middle >= MIN_DOUBLING_RATIO * early &&
           late >= MIN_DOUBLING_RATIO * middle && late >= 3 * MIN_DOUBLING_RATIO * early &&
           takes_many_steps(s);
}

static bool grows_by_a_factor(double earlier, double later, double factor) {
    return later >= factor * earlier / STEP_TOLERANCE && later <= factor * earlier * STEP_TOLERANCE;
}

/* The last steps grow by one factor, and so do the waits between them. */
static bool is_geometric(span s) {
    enum { STEPS = 4 };
    double height[STEPS], at[STEPS], level = bucket(s, s.to - 1); /* the latest first */
    size_t found = 0;
    for (size_t i = s.to - 1; i-- > 0 && found < STEPS;) {
        if (bucket(s, i) < level) {
            height[found] = level - bucket(s, i);
            at[found++] = (double)i;
            level = bucket(s, i);
        }
    }
    if (found < STEPS) {
        return false;
    }
    double factor = height[0] / height[1];
    return factor >= MIN_STEP_FACTOR && at[0] * factor * STEP_TOLERANCE >= (double)s.to &&
           grows_by_a_factor(height[2], height[1], factor) &&
           grows_by_a_factor(at[1] - at[2], at[0] - at[1], factor) &&
           grows_by_a_factor(at[2] - at[3], at[1] - at[2], factor);
}

static bool pauses_late(const floors *f) {
    enum { MAX_LATE_RISES = 6 };
    return count_rises(f, PAIRS - 1) <= MAX_LATE_RISES;
}

static bool slows_down(const floors *f) {
    enum { QUARTER = WINDOWS / 4 };
    return f->of[LAST] - f->of[LAST - QUARTER] <= (f->of[PAIRS - 1] - f->of[QUARTER - 1]) / 2;
}

/* The last window's floor comes too early to show a step within that window. */
static bool ends_on_a_step(span s, size_t tail) {
    span whole_tail = between(s, window_start(s, tail), s.to);
    return rise_over(whole_tail) > 0 && !ever_dips(whole_tail);
}

/* What the last half of the run adds, as a share of all the growth before it. */
static double late_share(const floors *f) {
    enum { MAX_ONE_OFFS = 2 };
    double before = f->of[PAIRS - 1], added = f->of[LAST] - before;
    double earlier = before - lower(f->of[0], 0);
    if (added <= 0 || count_rises(f, 1) <= MAX_ONE_OFFS) {
        return 0;
    }
    return earlier > 0 ? added / earlier : INFINITY;
}

/* Asks less than `steady`: enough to share the blame for a leak, not to prove one. */
static bool is_rising(span s) {
    floors f = floors_of(s);
    double early = level_from(s, 40) - level_from(s, 22),
           late = level_from(s, 58) - level_from(s, 40);
    return early > 0 && late >= early * 0.45 && level_from(s, 58) > level_from(s, 46) &&
           early + late > MAX_RISE_PER_DIP * largest_dip(&f, TAIL_START);
}

/* The least-squares slope of the level that is never undercut again, which ignores a sawtooth. */
static double slope(span s, size_t from, size_t to) {
    if (to < from + 2) {
        return 0;
    }
    double centre = (double)(from + to - 1) / 2, moment = 0, spread = 0;
    double base = lowest(between(s, from, s.to)), level = lowest(between(s, to - 1, s.to));
    for (size_t i = to; i-- > from;) {
        level = lower(level, bucket(s, i));
        moment += ((double)i - centre) * (level - base);
        spread += ((double)i - centre) * ((double)i - centre);
    }
    return moment / spread / (double)s.series->width;
}

static size_t first_bucket(const series *series) {
    return (size_t)((series->first + series->width - 1) / series->width);
}

static double growth_of(span s, const shape *shape) {
    if (!shape->steady && (shape->stair || shape->geometric)) {
        return (level_from(s, 63) - level_from(s, 0)) / (double)s.series->samples;
    }
    /* The last tooth has had no chance to fall yet. */
    size_t to = ever_dips(s) ? s.to - span_length(s) / PAIRS : s.to;
    size_t from = s.from + span_length(s) / PAIRS, first = first_bucket(s.series);
    double whole = slope(s, from < first && first <= s.to / 2 ? first : from, to);
    double recent = slope(s, s.from + span_length(s) * 9 / WINDOWS, to);
    /* The longer view is the more precise, unless it takes in start-up growth or a late start. */
    return whole > 1.15 * recent || recent > 1.15 * whole ? recent : whole;
}

static span telling_span(const series *series, field field) {
    size_t first = first_bucket(series), latest_start = series->length / 4;
    if (series->length - latest_start < WINDOWS) {
        latest_start = 0;
    }
    return (span){series, field, first < latest_start ? first : latest_start, series->length};
}

shape shape_of(const series *series, field field, uint64_t horizon) {
    span s = telling_span(series, field);
    if (span_length(s) < WINDOWS) {
        return (shape){.growth = slope(s, s.from, s.to)};
    }
    floors f = floors_of(s);
    size_t tail = tail_start(s, horizon);
    double rise = f.of[LAST] - f.of[tail], dip = largest_dip(&f, tail);
    shape shape = {.quiet = rise == 0 && dip == 0 && !ends_on_a_step(s, tail),
                   .calm = is_calm(s, f, tail, horizon)};
    shape.rises_only = rise > 0 && dip == 0;
    shape.slows = slows_down(&f);
    shape.pauses = pauses_late(&f);
    shape.late_share = late_share(&f);
    if (!shape.quiet) {
        shape.steps = steps_of(s).count;
        shape.steady = is_steady(s, horizon, MIN_PACE);
        shape.sure = shape.steady && rises_throughout(s, SURE_PACE) && shape.steps >= MANY_STEPS;
        shape.steady_late = !shape.slows && is_steady_late(s, horizon);
        shape.stair = !shape.calm && (is_stair(s) || is_doubling(s));
        shape.geometric = is_geometric(s);
        shape.rising = is_rising(s);
        shape.growth = growth_of(s, &shape);
    }
    return shape;
}

static double growth_since(const series *series, field field, size_t window) {
    span s = telling_span(series, field);
    if (span_length(s) < WINDOWS) {
        return 0;
    }
    double early = lowest(between(s, window_start(s, window), window_start(s, window + 2)));
    double late = lowest(between(s, window_start(s, WINDOWS - 2), s.to));
    size_t distance = window_start(s, WINDOWS - 2) - window_start(s, window);
    return (late - early) / (double)(distance * series->width);
}

double floor_growth(const series *series, field field) { return growth_since(series, field, 2); }

double late_floor_growth(const series *series, field field) {
    return growth_since(series, field, WINDOWS / 2);
}

double recent_growth(const series *series, field field) {
    /* In a series of fewer, that half still has the start-up in it. */
    enum { FEWEST_BUCKETS = 4 };
    span s = {series, field, first_bucket(series), series->length};
    if (s.to < s.from + FEWEST_BUCKETS) {
        return 0;
    }
    span half = between(s, s.from + (span_length(s) - 1) / 2, s.to);
    /* One step is a one-off, and a level that has fallen back is a batch or a sawtooth. */
    size_t middle = half.from + span_length(half) / 2;
    double start = lowest(half), mid = lowest(between(s, middle, s.to)), end = bucket(s, s.to - 1);
    bool keeps_rising = span_length(half) < WINDOWS ? !ever_dips(half) && start < mid && mid < end
                                                    : late_floor_growth(series, field) > 0;
    return keeps_rising ? slope(s, half.from, s.to) : 0;
}
