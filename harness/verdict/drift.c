#include "verdict/drift.h"

/* A span is cut into this many parts, and the floor must rise in each. */
enum { PARTS = 4 };

/* The last tooth has had no chance to fall, so one in so many of a span's buckets only serves as a
 * floor. */
enum { OPEN_END = 12 };

/* Gains that are this many samples apart fall unevenly by chance. */
enum { SELDOM = 4 };

/* How far leaps that are alike differ, and the waits for them. */
static const double UNLIKE = 2, IRREGULAR = 1.5;

typedef struct levels {
    series_kind series_kind;
    slice all;
    double lasting[FIELDS][SERIES_BUCKETS]; /* never undercut from that bucket on */
} levels;

static void find_levels(levels *levels, const series *series) {
    levels->all = whole_slice(series, FIELD_SIZE);
    for (field f = 0; f < FIELDS; f++) {
        int64_t lowest = INT64_MAX;
        for (size_t i = series->length; i-- > 0;) {
            lowest = series->buckets[i][f] < lowest ? series->buckets[i][f] : lowest;
            levels->lasting[f][i] = (double)lowest;
        }
    }
}

static double gain(const levels *levels, field field, size_t from, size_t to) {
    return levels->lasting[field][to] - levels->lasting[field][from];
}

static double top_of(slice s) {
    double top = bucket(s, s.from);
    for (size_t i = s.from + 1; i < s.to; i++) {
        top = bucket(s, i) > top ? bucket(s, i) : top;
    }
    return top;
}

static drift drift_between(const levels *levels, drift_kind kind, size_t from, size_t to) {
    const series *series = levels->all.series;
    double samples = (double)((to - from) * series->width);
    /* A gain is a new high, so after a fall there are too few. */
    bool knows_gains = series->gains && largest_dip(whole_slice(series, FIELD_COUNT)) == 0;
    return (drift){kind,
                   {gain(levels, FIELD_SIZE, from, to) / samples,
                    gain(levels, FIELD_COUNT, from, to) / samples},
                   .wait = knows_gains ? (double)series->samples / (double)series->gains : 1,
                   .span = series->samples - from * series->width};
}

/* It has waited for its next rise much longer than it ever did since `from`. */
static bool has_stopped(const levels *levels, size_t from) {
    size_t last_rise = from, longest_wait = 0, end = levels->all.to - 1;
    for (size_t i = from + 1; i <= end; i++) {
        if (gain(levels, FIELD_SIZE, i - 1, i) > 0) {
            longest_wait = i - last_rise > longest_wait ? i - last_rise : longest_wait;
            last_rise = i;
        }
    }
    return end - last_rise > 2 * longest_wait;
}

/* `parts` is in order of time. Where they are uneven, the others have one-off growth too, and in a
 * sum of stacks any but the lowest may have. */
static drift pace_of_parts(drift whole, drift parts[PARTS], bool is_one_source) {
    size_t lowest = 0, highest = 0;
    bool slows = true;
    for (size_t i = 1; i < PARTS; i++) {
        lowest = *parts[i].growth < *parts[lowest].growth ? i : lowest;
        highest = *parts[i].growth > *parts[highest].growth ? i : highest;
        slows &= *parts[i].growth < *parts[i - 1].growth;
    }
    slows &= *parts[2].growth + *parts[3].growth < MIN_PACE * (*parts[0].growth + *parts[1].growth);
    bool is_even = is_one_source && (*parts[highest].growth <= UNEVEN * *parts[lowest].growth ||
                                     whole.wait >= SELDOM);
    drift found = slows ? parts[PARTS - 1] : is_even ? whole : parts[lowest];
    found.kind = slows ? DRIFT_SLOWING : DRIFT_STEADY;
    found.span = whole.span;
    return found;
}

static drift steady_since(const levels *levels, size_t from) {
    size_t end = levels->all.to, open = (end - from) / OPEN_END;
    /* So does a bucket that has had only some of its samples. */
    size_t to = end - 1 - (open == 0 && levels->all.series->room > 0 ? 1 : open);
    if (to < from + PARTS || has_stopped(levels, from)) {
        return (drift){0};
    }
    drift parts[PARTS];
    for (size_t i = 0; i < PARTS; i++) {
        parts[i] = drift_between(levels, DRIFT_STEADY, from + i * (to - from) / PARTS,
                                 from + (i + 1) * (to - from) / PARTS);
        if (*parts[i].growth <= 0) {
            return (drift){0};
        }
    }
    drift found = pace_of_parts(drift_between(levels, DRIFT_STEADY, from, to), parts,
                                levels->series_kind != SUM_OF_STACKS);
    /* A few buckets of noise can rise in a row. */
    double dip = largest_dip(slice_between(levels->all, from < end / 2 ? from : end / 2, end));
    double rise = *found.growth * (double)((to - from) * levels->all.series->width);
    return is_within_noise(rise, dip) ? (drift){0} : found;
}

/* What climbs through each epoch and is then let go looks steady for as long as one of them. */
static bool leaves_old_heights(const levels *levels, size_t from) {
    size_t last = levels->all.to - 1;
    double above = bucket(levels->all, last) - top_of(slice_between(levels->all, 0, from));
    return 2 * above >= gain(levels, FIELD_SIZE, from, last);
}

/* Over the last three quarters, or for growth that began later, the last half, quarter... */
static drift steady_drift(const levels *levels) {
    size_t length = levels->all.to;
    drift found = steady_since(levels, length / 4);
    for (size_t span = length / 2;
         !found.kind && span > PARTS && span * levels->all.series->width >= WINDOWS; span /= 2) {
        found =
            leaves_old_heights(levels, length - span) ? steady_since(levels, length - span) : found;
    }
    return found;
}

static drift doubling_drift(const levels *levels) {
    const series *series = levels->all.series;
    const double *level = levels->lasting[FIELD_SIZE];
    size_t last = series->length - 1, before = last * TAIL_START / (WINDOWS - 1);
    size_t earlier = before * TAIL_START / (WINDOWS - 1);
    bool doubles = level[earlier] > 0 &&
                   !is_within_noise(level[before], largest_dip(levels->all)) &&
                   could_be_container_step(level[before] - level[earlier], level[earlier]) &&
                   could_be_container_step(level[last] - level[before], level[before]);
    return (drift){doubles ? DRIFT_DOUBLING : DRIFT_NONE,
                   {doubles ? level[last] / (double)series->samples : 0},
                   .wait = 1,
                   .span = series->samples - earlier * series->width};
}

/* Buckets in a row that each raise the lasting level. */
typedef struct leap {
    size_t from, to; /* the last bucket before it, and its own last; 0 for none */
    double size;
} leap;

static leap leap_before(const levels *levels, size_t end) {
    leap found = {.to = end};
    while (found.to > 0 && gain(levels, FIELD_SIZE, found.to - 1, found.to) == 0) {
        found.to--;
    }
    for (found.from = found.to;
         found.from > 0 && gain(levels, FIELD_SIZE, found.from - 1, found.from) > 0;) {
        found.from--;
    }
    found.size = gain(levels, FIELD_SIZE, found.from, found.to);
    return found;
}

static bool are_within(double factor, double a, double b) {
    return a <= factor * b && b <= factor * a;
}

/* Noise has a rising floor too, but it leaves its top where it was. */
static bool raises_the_top(const levels *levels, leap leap) {
    return top_of(slice_between(levels->all, leap.to, levels->all.to)) >=
           top_of(slice_between(levels->all, 0, leap.from + 1)) + leap.size / 2;
}

/* Noise falls every other time, and what an epoch builds up only at its end. */
static bool stands_out(const levels *levels, leap leap, size_t leaps) {
    enum { RARELY = 6 };
    size_t falls = 0;
    for (size_t i = 1; i < levels->all.to; i++) {
        falls += bucket(levels->all, i) < bucket(levels->all, i - 1);
    }
    return (leaps >= FEWEST_REPEATS && falls <= levels->all.to / RARELY) ||
           !is_within_noise(leap.size, largest_dip(levels->all));
}

static drift recurring_drift(const levels *levels) {
    size_t end = levels->all.to - 1, count = 2;
    leap last = leap_before(levels, end);
    /* A climb that is under way may yet fall back, or be the next leap. */
    size_t waits_until = last.to == end ? last.from : end;
    last = last.to == end ? leap_before(levels, last.from) : last;
    leap previous = leap_before(levels, last.from), first = previous;
    double wait = (double)(last.to - previous.to);
    bool gains_blocks =
        levels->all.series->most_blocks == 0 || gain(levels, FIELD_COUNT, previous.to, last.to) > 0;
    if (!previous.to || !gains_blocks || (double)(waits_until - last.to) > BLUR * wait + 1 ||
        !raises_the_top(levels, previous)) {
        return (drift){0};
    }
    for (leap each; (each = leap_before(levels, first.from)).to &&
                    are_within(IRREGULAR, (double)(first.to - each.to) + 1, wait + 1);
         count++) {
        first = each;
    }
    if (!are_within(UNLIKE, last.size, previous.size) || end - first.to < end / 4 ||
        !stands_out(levels, last, count)) {
        return (drift){0};
    }
    drift found = drift_between(levels, count >= FEWEST_REPEATS ? DRIFT_RECURRING : DRIFT_TWICE,
                                previous.to, last.to);
    found.wait = wait * (double)levels->all.series->width;
    found.span = levels->all.series->samples - first.from * levels->all.series->width;
    return found;
}

static drift intermittent_drift(const levels *levels) {
    /* Caches gain small entries now and then. */
    enum { LARGE = 1 << 16 };
    size_t end = levels->all.to - 1, gains = 0;
    for (size_t i = 1; i <= end; i++) {
        gains += gain(levels, FIELD_COUNT, i - 1, i) > 0;
    }
    slice later = slice_between(whole_slice(levels->all.series, FIELD_COUNT), end / 4, end + 1);
    bool is_intermittent = gains >= FEWEST_REPEATS && gain(levels, FIELD_COUNT, end / 2, end) > 0 &&
                           largest_dip(later) == 0;
    if (!is_intermittent) {
        return (drift){0};
    }
    drift found = drift_between(levels, DRIFT_INTERMITTENT, end / 4, end);
    if (*found.growth * found.wait >= LARGE && found.wait >= SELDOM && !has_stopped(levels, 0)) {
        found.kind = gains >= 2UL * FEWEST_REPEATS ? DRIFT_RECURRING : DRIFT_IRREGULAR;
    }
    return found;
}

static drift surging_drift(const series *series) {
    int64_t rise = series->largest - series->largest_before_streak;
    if (series->streak < 2UL * FEWEST_REPEATS || rise < SURGE) {
        return (drift){0};
    }
    return (drift){DRIFT_SURGE, {(double)rise / (double)series->streak}, 1, series->streak};
}

/* Most of a program's thousands of stacks do not, and each is asked at every look. */
static bool ends_above_its_floor(const series *series) {
    size_t last = series->length - 1, at = series->length / 4;
    while (at < last && series->buckets[at][FIELD_SIZE] >= series->buckets[last][FIELD_SIZE]) {
        at++;
    }
    return at < last;
}

drift drift_of(const series *series, series_kind series_kind) {
    if (series->length <= PARTS || !ends_above_its_floor(series)) {
        return (drift){0};
    }
    levels levels;
    levels.series_kind = series_kind;
    find_levels(&levels, series);
    drift found = steady_drift(&levels);
    found = !found.kind && series_kind == REGROWING_SOURCE ? doubling_drift(&levels) : found;
    if (!found.kind && series_kind != SUM_OF_STACKS) {
        drift regular = recurring_drift(&levels), intermittent = intermittent_drift(&levels);
        found = regular.kind >= intermittent.kind ? regular : intermittent;
    }
    drift surge = found.kind <= DRIFT_INTERMITTENT ? surging_drift(series) : (drift){0};
    found = surge.kind ? surge : found;
    return found;
}

double range_over(const series *series, uint64_t samples) {
    size_t buckets = (size_t)((samples + series->width - 1) / series->width);
    slice latest = whole_slice(series, FIELD_SIZE);
    latest = last_buckets(latest, buckets < series->length ? buckets : series->length);
    return top_of(latest) - floor_of(latest);
}
