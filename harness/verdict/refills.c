#include "verdict/refills.h"

#include "verdict/rate.h"

#include <math.h>

/* What an allocator may add to a request. Blocks from before the loop are known only by the size
 * that the allocator gave them. */
enum { ROUNDING_BYTES = 16 };

static bool is_near(double value, double target, double below, double above) {
    return value >= target - below && value <= target + above;
}

/* The padding in `blocks` blocks that were asked for with `size` bytes in all. */
static double most_padding(const evidence *evidence, double size, double blocks) {
    enum { SMALLEST_MAPPED = 128 * 1024 };
    double by_share = evidence->rounding * size;
    double by_pages = size >= SMALLEST_MAPPED * blocks ? evidence->page_size * blocks : 0;
    return by_pages > by_share ? by_pages : by_share;
}

/* Whether a gain per iteration is just what the loop releases from before it began: block for
 * block, or in the same bytes cut differently. */
static bool matches_released(const evidence *evidence, const double gain[FIELDS]) {
    double size = late_floor_growth(&evidence->released, FIELD_SIZE);
    double blocks = late_floor_growth(&evidence->released, FIELD_COUNT);
    bool same_blocks = is_near(gain[FIELD_COUNT], blocks, RATE_NOISE * blocks, RATE_NOISE * blocks);
    double rounding =
        ROUNDING_BYTES * blocks + (same_blocks ? most_padding(evidence, gain[FIELD_SIZE], blocks)
                                               : RATE_NOISE * gain[FIELD_SIZE]);
    return size > 0 && (same_blocks || 2 * gain[FIELD_SIZE] > size) &&
           is_near(gain[FIELD_SIZE], size, rounding, RATE_NOISE * size);
}

bool is_refilling(const evidence *evidence) {
    double gain[FIELDS];
    for (field f = 0; f < FIELDS; f++) {
        gain[f] = late_floor_growth(&evidence->net, f) + late_floor_growth(&evidence->released, f);
    }
    return matches_released(evidence, gain);
}

bool only_replaces(const evidence *evidence, const series *part) {
    double half = floor_growth(part, FIELD_SIZE) / 2;
    bool is_level = floor_growth(&evidence->released, FIELD_SIZE) < half &&
                    is_near(floor_growth(&evidence->net, FIELD_SIZE), 0, half, half);
    return floor_growth(part, FIELD_COUNT) > 0 && (is_level || is_refilling(evidence));
}

static bool drains(const series *series) {
    slice late = last_buckets(whole_slice(series, FIELD_COUNT), series->length / 2);
    return rise_over(late) < 0 && largest_dip(late) == -rise_over(late) &&
           late_floor_growth(series, FIELD_COUNT) < 0;
}

bool gains_on_its_own(const evidence *evidence, const part *part) {
    const struct part *other = evidence->parts;
    while (other && !drains(&other->live)) {
        other = other->next;
    }
    return part->kind < PART_STACK && !other &&
           late_floor_growth(&evidence->released, FIELD_COUNT) == 0;
}

unsigned find_refillers(const evidence *evidence, const series *const *parts, size_t count) {
    double released = late_floor_growth(&evidence->released, FIELD_SIZE), closest = released;
    double growth[MAX_REFILLERS][FIELDS];
    for (size_t i = 0; i < count; i++) {
        growth[i][FIELD_SIZE] = late_floor_growth(parts[i], FIELD_SIZE);
        growth[i][FIELD_COUNT] = late_floor_growth(parts[i], FIELD_COUNT);
    }
    unsigned best = 0;
    /* Never all of them: something has to account for the leak verdict. */
    for (unsigned set = 1; released > 0 && set + 1 < 1U << count; set++) {
        double gain[FIELDS] = {0, 0};
        for (size_t i = 0; i < count; i++) {
            gain[FIELD_SIZE] += set >> i & 1 ? growth[i][FIELD_SIZE] : 0;
            gain[FIELD_COUNT] += set >> i & 1 ? growth[i][FIELD_COUNT] : 0;
        }
        double blocks = late_floor_growth(&evidence->released, FIELD_COUNT);
        double distance =
            fabs(released - gain[FIELD_SIZE]) + ROUNDING_BYTES * fabs(blocks - gain[FIELD_COUNT]);
        if (matches_released(evidence, gain) && distance <= closest) {
            best = distance < closest ? set : best & set;
            closest = distance;
        }
    }
    return best;
}
