#include "verdict/rule.h"

#include "verdict/rest.h"

#include <math.h>
#include <string.h>

/* What an allocator may add to a request. Blocks from before the loop are known only by the size
 * that the allocator gave them. */
enum { ROUNDING_BYTES = 16 };

typedef struct shapes {
    shape of[FIELDS];
} shapes;

static shapes shapes_of(const series *series, const plan *plan) {
    return (shapes){{shape_of(series, FIELD_SIZE, plan_full_horizon(plan)),
                     shape_of(series, FIELD_COUNT, plan_full_horizon(plan))}};
}

/* Old blocks show a buffer filling that much later, so they speak only of a long run. */
static bool has_old_blocks(const evidence *evidence, const plan *plan, uint64_t doublings) {
    uint64_t patient = plan_convicting_look(plan), aged = 4UL * OLD_AGE * plan->stretch;
    return evidence->old.samples >= (patient > aged ? patient : aged) << doublings;
}

/* One look at one meter. */
typedef struct trial {
    const evidence *evidence;
    const plan *plan;
    bool is_last;
    bool has_same_blocks; /* the meter as a whole */
    ruling ruling;
} trial;

static void find(trial *trial, ruling ruling) {
    trial->ruling = ruling > trial->ruling ? ruling : trial->ruling;
}

/* Buffers that are reused find new highs ever more rarely, which for a stretch can look steady by
 * chance. Unlike one that leaks, they had most of their size early. */
static bool may_be_high_water(const trial *trial, const shapes *s) {
    const shape *size = &s->of[FIELD_SIZE];
    return (s->of[FIELD_COUNT].quiet || trial->has_same_blocks) && size->adds_little &&
           !size->relentless;
}

static bool keeps_growing(const trial *trial, const shapes *s, field field) {
    const shape *shape = &s->of[field];
    if (!trial->is_last) {
        return shape->sure && !may_be_high_water(trial, s);
    }
    return shape->steady_late || shape->sure ||
           (shape->steady && !(may_be_high_water(trial, s) && shape->slows));
}

/* A series that lacks its start cannot say how much growth came before, and leaves that to one that
 * can. */
static bool has_settled(const trial *trial, const shapes *s, field field, bool lacks_start) {
    const shape *shape = &s->of[field];
    if ((shape->steady && !trial->is_last) || keeps_growing(trial, s, field)) {
        return false;
    }
    /* A slowing total could have a small leak in it, unless there are parts to show that leak. */
    bool tails_off = shape->pauses || (shape->slows && trial->evidence->parts);
    return shape->calm || (trial->is_last && tails_off && (lacks_start || shape->adds_little));
}

static bool is_near(double value, double target, double below, double above) {
    return value >= target - below && value <= target + above;
}

/* Whether a gain per iteration is just what the loop releases from before it began: block for
 * block, or in the same bytes cut differently. */
static bool matches_released(const evidence *evidence, const double gain[FIELDS]) {
    double size = late_floor_growth(&evidence->released, FIELD_SIZE);
    double blocks = late_floor_growth(&evidence->released, FIELD_COUNT);
    bool same_blocks = is_near(gain[FIELD_COUNT], blocks, RATE_NOISE * blocks, RATE_NOISE * blocks);
    double rounding = ROUNDING_BYTES * blocks +
                      (same_blocks ? evidence->rounding : RATE_NOISE) * gain[FIELD_SIZE];
    return size > 0 && (same_blocks || 2 * gain[FIELD_SIZE] > size) &&
           is_near(gain[FIELD_SIZE], size, rounding, RATE_NOISE * size);
}

static bool is_refilling(const evidence *evidence) {
    double gain[FIELDS];
    for (field f = 0; f < FIELDS; f++) {
        gain[f] = late_floor_growth(&evidence->net, f) + late_floor_growth(&evidence->released, f);
    }
    return matches_released(evidence, gain);
}

/* A stair that also gains blocks may be a few unrelated growths, unless its steps are regular. */
static bool is_container(const shapes *s) {
    return s->of[FIELD_SIZE].geometric || (s->of[FIELD_SIZE].doubles && s->of[FIELD_COUNT].quiet);
}

static void try_total(trial *trial, const series *total, bool lacks_start) {
    shapes s = shapes_of(total, trial->plan);
    /* Parts tell a container from one-off growths better than their sum does. */
    if (trial->is_last && !trial->evidence->parts && is_container(&s)) {
        find(trial, RULING_STAIR);
    }
    for (field f = 0; f < FIELDS; f++) {
        if (keeps_growing(trial, &s, f)) {
            find(trial, RULING_STEADY);
        } else if (!has_settled(trial, &s, f, lacks_start) &&
                   !(trial->is_last && f == FIELD_SIZE && is_refilling(trial->evidence))) {
            find(trial, RULING_UNDECIDED);
        }
    }
}

/* A part that gains blocks may only be taking over from others, so the total must gain them too. */
static bool total_confirms(const trial *trial, const series *part, field field) {
    const evidence *evidence = trial->evidence;
    /* While a cache is still filling, the total gains blocks whatever the part does. */
    if (!trial->is_last && shape_of(&evidence->net, field, plan_full_horizon(trial->plan)).slows) {
        return false;
    }
    double needed = late_floor_growth(part, field) * (trial->is_last ? 0.5 : 1 - RATE_NOISE);
    /* Old blocks are the quieter total, but they show a buffer filling that much later. */
    bool old_is_settled = has_old_blocks(evidence, trial->plan, 1);
    return late_floor_growth(&evidence->released, field) < needed &&
           late_floor_growth(old_is_settled ? &evidence->old : &evidence->net, field) >= needed;
}

/* The total holds its level while the part grows. If it falls instead, the loop is using up a
 * store from before it began, and a leak could hide behind that. */
static bool only_replaces(const trial *trial, const series *part) {
    const evidence *evidence = trial->evidence;
    double half = floor_growth(part, FIELD_SIZE) / 2;
    bool is_level = floor_growth(&evidence->released, FIELD_SIZE) < half &&
                    is_near(floor_growth(&evidence->net, FIELD_SIZE), 0, half, half);
    return floor_growth(part, FIELD_COUNT) > 0 && (is_level || is_refilling(evidence));
}

static void try_part(trial *trial, const part *part) {
    shapes s = shapes_of(&part->live, trial->plan);
    bool same_blocks = s.of[FIELD_COUNT].quiet;
    if ((part->kind == PART_TWIN) && !same_blocks && !s.of[FIELD_SIZE].geometric) {
        /* One buffer may yet stand out from the blocks that came here by chance. */
        find(trial, trial->is_last || s.of[FIELD_SIZE].calm ? RULING_BOUNDED : RULING_UNDECIDED);
        return;
    }
    if (trial->is_last && is_container(&s)) {
        find(trial, RULING_STAIR);
    }
    for (field f = 0; f < FIELDS; f++) {
        if (keeps_growing(trial, &s, f) && (same_blocks || total_confirms(trial, &part->live, f))) {
            find(trial, RULING_STEADY);
        } else if (!has_settled(trial, &s, f, part->kind >= PART_STACK && !same_blocks) &&
                   !(trial->is_last && only_replaces(trial, &part->live))) {
            find(trial, RULING_UNDECIDED);
        }
    }
}

ruling rule_on(const evidence *evidence, const plan *plan) {
    uint64_t samples = evidence->net.samples;
    trial trial = {evidence, plan, samples >= plan_length(plan), .ruling = RULING_BOUNDED};
    if (is_flat(evidence, plan)) {
        return RULING_FLAT;
    }
    if (is_at_rest(evidence, plan)) {
        return RULING_BOUNDED;
    }
    /* Until now a buffer that is still filling looks just like a leak, and noise can hide one. */
    if (!trial.is_last && samples < plan_convicting_look(plan)) {
        return RULING_UNDECIDED;
    }
    trial.has_same_blocks = shapes_of(&evidence->net, plan).of[FIELD_COUNT].quiet;
    try_total(&trial, &evidence->net, false);
    /* More old blocks among as many as before have merely aged. */
    bool only_ages =
        trial.has_same_blocks && !shapes_of(&evidence->old, plan).of[FIELD_COUNT].quiet;
    if (has_old_blocks(evidence, plan, 0) && !only_ages) {
        try_total(&trial, &evidence->old, true);
    }
    for (const part *part = evidence->parts; part; part = part->next) {
        try_part(&trial, part);
    }
    /* However short the patience, it takes this long for noise to hide no leak. */
    bool is_sure = trial.is_last || samples >= LAST_LOOK / 4 * plan->stretch;
    return trial.ruling == RULING_BOUNDED && !is_sure ? RULING_UNDECIDED : trial.ruling;
}

static bool shows_growth(const series *series, const plan *plan) {
    shapes s = shapes_of(series, plan);
    for (field f = 0; f < FIELDS; f++) {
        if (s.of[f].steady || s.of[f].rises_only) {
            return true;
        }
    }
    return false;
}

suspicion rule_suspects(const evidence *evidence, const plan *plan) {
    const series *net = &evidence->net;
    if (net->samples < plan_blaming_look(plan)) {
        return SUSPICION_NONE;
    }
    if (net->length < WINDOWS) {
        bool moved = plan->is_quick;
        for (size_t i = net->length / 2; i < net->length; i++) {
            moved |= memcmp(net->buckets[i], net->buckets[i - 1], sizeof *net->buckets) != 0;
        }
        return moved ? SUSPICION_GROWTH : SUSPICION_NONE;
    }
    if (are_totals_quiet(evidence, plan)) {
        return SUSPICION_NONE;
    }
    bool grows = shows_growth(net, plan) || shows_growth(&evidence->old, plan);
    for (const part *part = evidence->parts; part && !grows; part = part->next) {
        grows = shows_growth(&part->live, plan);
    }
    return grows ? SUSPICION_GROWTH : SUSPICION_NOISE;
}

static double growth_of(const series *series, field field, const shape *shape) {
    bool is_stair = !shape->steady && (shape->doubles || shape->geometric);
    return shape->quiet ? 0 : is_stair ? mean_growth(series, field) : fitted_growth(series, field);
}

double rule_total_growth(const evidence *evidence, const plan *plan, field field, bool *exact) {
    shape net = shape_of(&evidence->net, field, plan_full_horizon(plan));
    shape old = has_old_blocks(evidence, plan, 0)
                    ? shape_of(&evidence->old, field, plan_full_horizon(plan))
                    : (shape){0};
    const shape *clearest = (old.sure && !net.sure) || (old.steady && !net.steady) ? &old : &net;
    *exact = clearest->sure;
    return growth_of(clearest == &old ? &evidence->old : &evidence->net, field, clearest);
}

unsigned rule_refillers(const evidence *evidence, const series *const *parts, size_t count) {
    double released = late_floor_growth(&evidence->released, FIELD_SIZE), closest = released;
    double growth[MAX_REFILLERS][FIELDS];
    for (size_t i = 0; i < count; i++) {
        growth[i][FIELD_SIZE] = late_floor_growth(parts[i], FIELD_SIZE);
        growth[i][FIELD_COUNT] = late_floor_growth(parts[i], FIELD_COUNT);
    }
    unsigned best = 0;
    /* Never all of them: something has to account for the conviction. */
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

bool rule_blames(const part *part, const plan *plan, bool proven, double growth[FIELDS]) {
    shapes s = shapes_of(&part->live, plan);
    bool is_last = part->live.samples >= plan_length(plan);
    bool blamed = is_container(&s);
    if ((part->kind == PART_TWIN) && !blamed && !s.of[FIELD_COUNT].quiet) {
        return false;
    }
    for (field f = 0; f < FIELDS; f++) {
        const shape *shape = &s.of[f];
        growth[f] = growth_of(&part->live, f, shape);
        blamed |= is_last || !proven ? shape->steady || shape->steady_late : shape->sure;
        blamed |= !proven && !shape->calm && !shape->slows && recent_growth(&part->live, f) > 0 &&
                  growth[f] > 0;
    }
    return blamed;
}
