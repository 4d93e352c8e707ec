#include "verdict/rest.h"

#include "verdict/shape.h"

#include <math.h>

/* A pause counts as the end of a growth if a leak would make one as long less often than this. */
static const double CHANCE = 0.001;

/* What grows rarely, as a table or a deque does, takes blocks of at least this many bytes. */
enum { SMALLEST_PAGE = 512 };

/* In buckets: long enough for what is promised to recur in. A quick loop that has had to go on asks
 * for more as it does. One span holds the start-up. */
static size_t span_of(const series *series, const plan *plan) {
    uint64_t samples = series->samples / (FEWEST_REPEATS + 1);
    samples = samples > QUICK_LOOK ? samples : QUICK_LOOK;
    samples =
        policy_of(plan)->misses_rare_growth ? samples : plan_full_horizon(plan) + series->width;
    return (size_t)((samples + series->width - 1) / series->width);
}

/* `back` is 0 for the last. */
static slice span_at(slice s, size_t back, const plan *plan) {
    size_t span = span_of(s.series, plan);
    return slice_between(s, s.to - (back + 1) * span, s.to - back * span);
}

static bool has_spans(slice s, const plan *plan) {
    return FEWEST_REPEATS * span_of(s.series, plan) < s.to;
}

static size_t buckets_standing_still(slice s) {
    size_t still = 1;
    while (still < s.to && bucket(s, s.to - 1 - still) == bucket(s, s.to - 1)) {
        still++;
    }
    return still;
}

/* The first bucket from which nothing may have changed, for a pause to tell by its length alone. */
static size_t tail_from(slice s, const plan *plan) {
    return policy_of(plan)->misses_rare_growth ? span_at(s, 0, plan).from
                                               : window_start(s, TAIL_START);
}

static bool stands_still(slice s, const plan *plan) {
    return buckets_standing_still(s) >= s.to - tail_from(s, plan);
}

/* A leak spreads its gains over the whole run, so the more there were, the sooner a pause tells. */
static bool is_telling_pause(slice blocks, size_t still) {
    double chance = 1, share_before = 1 - (double)still / (double)blocks.to;
    for (uint64_t i = 0; i < blocks.series->gains && chance > CHANCE; i++) {
        chance *= share_before;
    }
    /* Not so in an arena whose chunks double, which pauses for ever longer. */
    slice size = whole_slice(blocks.series, FIELD_SIZE);
    double before = bucket(size, size.to - still - 1), after = bucket(size, size.to - still);
    return chance <= CHANCE && !could_be_container_step(after - before, before);
}

static bool has_filled(slice blocks, const plan *plan) {
    size_t still = buckets_standing_still(blocks);
    return still >= span_of(blocks.series, plan) &&
           (stands_still(blocks, plan) || is_telling_pause(blocks, still));
}

/* How far its size has moved, from that bucket on, without its blocks doing so. */
static double resized_since(const series *series, size_t from) {
    slice size = whole_slice(series, FIELD_SIZE), blocks = whole_slice(series, FIELD_COUNT);
    double distance = 0;
    for (size_t i = from + 1; i < size.to; i++) {
        double grown = bucket(size, i) - bucket(size, i - 1);
        distance += grown * (bucket(blocks, i) - bucket(blocks, i - 1)) <= 0 ? fabs(grown) : 0;
    }
    return distance;
}

/* The most buckets from a rise to a later one, with no fall between them. */
static size_t longest_climb(slice s) {
    size_t longest = 0;
    for (size_t i = s.from + 1, start = 0; i < s.to; i++) {
        double rise = bucket(s, i) - bucket(s, i - 1);
        start = rise < 0 ? 0 : rise > 0 && start == 0 ? i : start;
        longest = rise > 0 && i - start + 1 > longest ? i - start + 1 : longest;
    }
    return longest;
}

/* Whether it may grow more rarely than the horizon: it climbs for longer than that, or has gained
 * a page for good. */
static bool hints_at_rarer_growth(const series *series, const plan *plan) {
    slice size = whole_slice(series, FIELD_SIZE), blocks = whole_slice(series, FIELD_COUNT);
    size_t climb = longest_climb(blocks);
    size.from = blocks.from = tail_from(size, plan);
    double gained = rise_over(blocks);
    return climb > span_of(series, plan) ||
           (gained > 0 && largest_dip(blocks) == 0 && rise_over(size) >= SMALLEST_PAGE * gained);
}

/* In its last span it falls back, by about as much as it rises. */
static bool jitters(slice s, const plan *plan) {
    if (!has_spans(s, plan)) {
        return false;
    }
    slice span = last_buckets(s, span_of(s.series, plan) + 1);
    return largest_dip(span) > 0 && is_within_noise(rise_over(span), largest_dip(span));
}

static bool returns_to_one_floor(slice s, const plan *plan) {
    bool returns = jitters(s, plan);
    for (size_t back = 1; returns && back < FEWEST_REPEATS; back++) {
        returns = floor_of(span_at(s, back, plan)) == floor_of(span_at(s, 0, plan));
    }
    return returns;
}

static size_t barren_ages(const evidence *evidence, size_t from, size_t to) {
    size_t barren = 0;
    for (size_t age = from; age < to && age < OLD_AGE; age++) {
        barren += evidence->survivors[age] == 0;
    }
    return barren;
}

/* A leak of blocks leaves some from each stretch of the loop in which it recurs. */
static bool has_barren_stretch(const evidence *evidence, const plan *plan) {
    if (evidence->old.samples == 0) {
        return false;
    }
    enum { PAST_A_SAWTOOTH = BASE_HORIZON + 1 };
    return policy_of(plan)->misses_rare_growth
               ? barren_ages(evidence, 1, evidence->old.samples / 2) > 0
               : barren_ages(evidence, PAST_A_SAWTOOTH, OLD_AGE) == OLD_AGE - PAST_A_SAWTOOTH;
}

/* Floors can be equal by chance, and these cannot. */
static bool are_sites_sure(const evidence *evidence, const plan *plan) {
    const part *part = evidence->parts;
    while (part &&
           (part->kind >= PART_STACK || has_filled(whole_slice(&part->live, FIELD_COUNT), plan))) {
        part = part->next;
    }
    return !part || has_barren_stretch(evidence, plan);
}

static bool gains_no_blocks(const evidence *evidence, const part *part, bool sites_are_sure,
                            const plan *plan) {
    slice blocks = whole_slice(&part->live, FIELD_COUNT);
    if (has_filled(blocks, plan) || returns_to_one_floor(blocks, plan)) {
        return true;
    }
    /* A stack gains blocks as they take the place of those from before it was known, and its site
     * tells whether that is all. But its one block may be a buffer that has only just grown. */
    if (part->kind == PART_STACK && part->live.most_blocks > 1) {
        return sites_are_sure;
    }
    if (part->kind == PART_STACK) {
        return jitters(whole_slice(&part->live, FIELD_SIZE), plan) ||
               (!part->has_regrown && buckets_standing_still(blocks) >= span_of(&part->live, plan));
    }
    /* Jitter or a short pause can hide a leak, but births would show it. */
    return has_spans(blocks, plan) && has_barren_stretch(evidence, plan) &&
           (policy_of(plan)->misses_rare_growth ? jitters(blocks, plan)
                                                : !hints_at_rarer_growth(&part->live, plan));
}

static bool grows_no_buffer(const evidence *evidence, const part *part, const plan *plan) {
    slice size = whole_slice(&part->live, FIELD_SIZE);
    size_t tail = tail_from(size, plan);
    double resized = resized_since(&part->live, tail);
    if (resized == 0 || returns_to_one_floor(size, plan)) {
        return true;
    }
    if (evidence->old.samples == 0 || part->kind == PART_SITE || !has_spans(size, plan)) {
        return false;
    }
    /* What else these hold can hide a growing buffer, but a stack or a twin would show that. */
    bool has_paused = resized_since(&part->live, span_at(size, 0, plan).from) == 0;
    return (has_paused && resized < SMALLEST_PAGE &&
            !could_be_container_step(resized, bucket(size, tail))) ||
           (part->kind != PART_TWIN && jitters(size, plan));
}

static bool is_long_enough(const evidence *evidence, const plan *plan) {
    return evidence->net.samples >= plan_iterations_needed(plan, false) - plan->warmup;
}

bool is_at_rest(const evidence *evidence, const plan *plan) {
    if (plan->fixed_length || !is_long_enough(evidence, plan)) {
        return false;
    }
    bool sites_are_sure = are_sites_sure(evidence, plan);
    for (const part *part = evidence->parts; part; part = part->next) {
        if (!gains_no_blocks(evidence, part, sites_are_sure, plan) ||
            !grows_no_buffer(evidence, part, plan)) {
            return false;
        }
    }
    return evidence->parts || returns_to_one_floor(whole_slice(&evidence->net, FIELD_SIZE), plan);
}

bool has_paused(const evidence *evidence, const plan *plan) {
    return !plan->fixed_length && is_long_enough(evidence, plan) &&
           buckets_standing_still(whole_slice(&evidence->net, FIELD_SIZE)) >
               span_of(&evidence->net, plan) + 1;
}

static bool never_rises(slice s) {
    size_t last = s.from;
    while (last + 1 < s.to && bucket(s, last + 1) <= bucket(s, last)) {
        last++;
    }
    return last + 1 >= s.to;
}

/* The size falls a little for each older block that is replaced, since that counts with its
 * padding. And a total can stand still while one part grows and the loop frees as much elsewhere.
 */
static bool is_quickly_flat(const evidence *evidence, const plan *plan) {
    if (!stands_still(whole_slice(&evidence->net, FIELD_COUNT), plan) ||
        !never_rises(span_at(whole_slice(&evidence->net, FIELD_SIZE), 0, plan))) {
        return false;
    }
    for (field f = 0; f < FIELDS; f++) {
        for (const part *part = evidence->parts; part; part = part->next) {
            if (rises_each_time(span_at(whole_slice(&part->live, f), 0, plan))) {
                return false;
            }
        }
    }
    return true;
}

static bool is_quiet(const series *series, const plan *plan) {
    return shape_of(series, FIELD_SIZE, plan_full_horizon(plan)).quiet &&
           shape_of(series, FIELD_COUNT, plan_full_horizon(plan)).quiet;
}

bool are_totals_quiet(const evidence *evidence, const plan *plan) {
    return is_quiet(&evidence->net, plan) && is_quiet(&evidence->released, plan);
}

bool is_flat(const evidence *evidence, const plan *plan) {
    return is_long_enough(evidence, plan) &&
           ((policy_of(plan)->misses_rare_growth && is_quickly_flat(evidence, plan)) ||
            are_totals_quiet(evidence, plan));
}
