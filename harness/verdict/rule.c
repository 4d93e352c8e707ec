#include "verdict/rule.h"

#include "verdict/refills.h"
#include "verdict/rest.h"

#include <string.h>

typedef struct shapes {
    shape of[FIELDS];
} shapes;

static shapes shapes_of(const series *series, const plan *plan) {
    return (shapes){{shape_of(series, FIELD_SIZE, plan_full_horizon(plan)),
                     shape_of(series, FIELD_COUNT, plan_full_horizon(plan))}};
}

/* Old blocks show a buffer filling that much later, so they speak only of a long run. */
static bool has_old_blocks(const evidence *evidence, const plan *plan, uint64_t doublings) {
    return evidence->old.samples >= plan_settled_look(plan) << doublings;
}

/* One look at one meter. */
typedef struct trend_context {
    const evidence *evidence;
    const plan *plan;
    bool is_last;
    bool gains_no_blocks; /* the meter as a whole */
    growth_kind growth_kind;
} trend_context;

static void find(trend_context *context, growth_kind growth_kind) {
    context->growth_kind = growth_kind > context->growth_kind ? growth_kind : context->growth_kind;
}

/* Buffers that are reused find new highs ever more rarely, which for a stretch can look steady by
 * chance. Unlike one that leaks, they had most of their size early. */
static bool may_be_high_water(const trend_context *context, const shapes *s) {
    const shape *size = &s->of[FIELD_SIZE];
    return (s->of[FIELD_COUNT].quiet || context->gains_no_blocks) && size->adds_little &&
           !size->always_rises;
}

static bool is_high_water(const trend_context *context, const shapes *s) {
    return may_be_high_water(context, s) && s->of[FIELD_SIZE].has_slowed;
}

static bool keeps_growing(const trend_context *context, const shapes *s, field field) {
    const shape *shape = &s->of[field];
    if (!context->is_last) {
        return shape->sure && !may_be_high_water(context, s);
    }
    return shape->sure || ((shape->steady || shape->steady_late) && !is_high_water(context, s));
}

/* A series that lacks its start cannot say how much growth came before, and leaves that to one that
 * can. */
static bool has_settled(const trend_context *context, const shapes *s, field field,
                        bool lacks_start) {
    const shape *shape = &s->of[field];
    if ((shape->steady && !context->is_last) || keeps_growing(context, s, field)) {
        return false;
    }
    /* A slowing total could have a small leak in it, unless there are parts to show that leak. */
    bool tails_off =
        shape->pauses || ((shape->slows || is_high_water(context, s)) && context->evidence->parts);
    return shape->within_noise ||
           (context->is_last && tails_off && (lacks_start || shape->adds_little));
}

/* A few blocks come to a twin by chance, and go again. */
static bool has_same_blocks(const shapes *s, bool is_twin) {
    return s->of[FIELD_COUNT].quiet || (is_twin && s->of[FIELD_COUNT].within_noise);
}

/* A stair that also gains blocks may be a few unrelated growths, unless its steps are regular. */
static bool is_container(const shapes *s, bool is_twin) {
    return s->of[FIELD_SIZE].geometric ||
           (s->of[FIELD_SIZE].doubles && has_same_blocks(s, is_twin));
}

static void try_total(trend_context *context, const series *total, bool lacks_start) {
    shapes s = shapes_of(total, context->plan);
    /* Parts tell a container from one-off growths better than their sum does. */
    if (context->is_last && !context->evidence->parts && is_container(&s, false)) {
        find(context, GROWTH_STAIR);
    }
    for (field f = 0; f < FIELDS; f++) {
        if (keeps_growing(context, &s, f)) {
            find(context, GROWTH_STEADY);
        } else if (!has_settled(context, &s, f, lacks_start) &&
                   !(context->is_last && f == FIELD_SIZE && is_refilling(context->evidence))) {
            find(context, GROWTH_UNDECIDED);
        }
    }
}

/* A part that gains blocks may only be taking over from others, so the total must gain them too. */
static bool total_confirms(const trend_context *context, const series *part, field field) {
    const evidence *evidence = context->evidence;
    /* While a cache is still filling, the total gains blocks whatever the part does. */
    if (!context->is_last &&
        shape_of(&evidence->net, field, plan_full_horizon(context->plan)).slows) {
        return false;
    }
    double needed = late_floor_growth(part, field);
    needed -= context->is_last ? needed / 2 : RATE_NOISE * needed;
    /* Old blocks are the quieter total, but they show a buffer filling that much later. */
    bool old_is_settled = has_old_blocks(evidence, context->plan, 1);
    return late_floor_growth(&evidence->released, field) < needed &&
           late_floor_growth(old_is_settled ? &evidence->old : &evidence->net, field) >= needed;
}

static void try_part(trend_context *context, const part *part) {
    shapes s = shapes_of(&part->live, context->plan);
    bool same_blocks = has_same_blocks(&s, part->kind == PART_TWIN);
    if (part->kind == PART_TWIN && !same_blocks && !s.of[FIELD_SIZE].geometric) {
        /* One buffer may yet stand out from the blocks that came here by chance. */
        find(context,
             context->is_last || s.of[FIELD_SIZE].within_noise ? GROWTH_BOUNDED : GROWTH_UNDECIDED);
        return;
    }
    if (context->is_last && is_container(&s, part->kind == PART_TWIN)) {
        find(context, GROWTH_STAIR);
    }
    for (field f = 0; f < FIELDS; f++) {
        if (keeps_growing(context, &s, f) &&
            (same_blocks || total_confirms(context, &part->live, f) ||
             (s.of[FIELD_COUNT].never_rests && gains_on_its_own(context->evidence, part)))) {
            find(context, GROWTH_STEADY);
        } else if (!has_settled(context, &s, f, part->kind >= PART_STACK && !same_blocks) &&
                   !(context->is_last && only_replaces(context->evidence, &part->live))) {
            find(context, GROWTH_UNDECIDED);
        }
    }
}

growth_kind growth_kind_of(const evidence *evidence, const plan *plan) {
    uint64_t samples = evidence->net.samples;
    trend_context context = {evidence, plan, samples >= plan_length(plan),
                             .growth_kind = GROWTH_BOUNDED};
    if (is_flat(evidence, plan)) {
        return GROWTH_FLAT;
    }
    if (is_at_rest(evidence, plan)) {
        return GROWTH_BOUNDED;
    }
    /* Until now a buffer that is still filling looks just like a leak, and noise can hide one. */
    if (!context.is_last && samples < plan_flagging_look(plan)) {
        return GROWTH_UNDECIDED;
    }
    context.gains_no_blocks = shapes_of(&evidence->net, plan).of[FIELD_COUNT].quiet;
    try_total(&context, &evidence->net, false);
    /* More old blocks among as many as before have merely aged. */
    bool only_ages =
        context.gains_no_blocks && !shapes_of(&evidence->old, plan).of[FIELD_COUNT].quiet;
    if (has_old_blocks(evidence, plan, 0) && !only_ages) {
        try_total(&context, &evidence->old, true);
    }
    for (const part *part = evidence->parts; part; part = part->next) {
        try_part(&context, part);
    }
    bool is_sure = context.is_last || samples >= plan_settled_look(plan);
    return context.growth_kind == GROWTH_BOUNDED && !is_sure ? GROWTH_UNDECIDED
                                                             : context.growth_kind;
}

bool rule_doubts(const evidence *evidence, const part *part, const plan *plan) {
    uint64_t samples = evidence->net.samples;
    trend_context context = {evidence, plan, samples >= plan_length(plan),
                             .growth_kind = GROWTH_BOUNDED};
    if (!context.is_last && samples < plan_settled_look(plan)) {
        return recent_growth(&part->live, FIELD_SIZE) > 0;
    }
    try_part(&context, part);
    return context.growth_kind > GROWTH_BOUNDED;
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
        bool moved = policy_of(plan)->misses_rare_growth;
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
    /* The start of blame can bend the early part of a short run. */
    slice later = last_buckets(whole_slice(&evidence->net, field), evidence->net.length / 2);
    if (evidence->net.width == 1 && rises_each_time(later)) {
        *exact = true;
        return recent_slope(&evidence->net, field);
    }
    *exact = clearest->sure;
    return growth_of(clearest == &old ? &evidence->old : &evidence->net, field, clearest);
}

bool rule_blames(const part *part, const plan *plan, bool proven, double growth[FIELDS]) {
    shapes s = shapes_of(&part->live, plan);
    bool is_last = part->live.samples >= plan_length(plan);
    bool blamed = is_container(&s, part->kind == PART_TWIN);
    if (part->kind == PART_TWIN && !blamed && !has_same_blocks(&s, true)) {
        return false;
    }
    for (field f = 0; f < FIELDS; f++) {
        const shape *shape = &s.of[f];
        growth[f] = growth_of(&part->live, f, shape);
        blamed |= is_last || !proven ? shape->steady || shape->steady_late : shape->sure;
        blamed |= !proven && !shape->within_noise && !shape->slows &&
                  recent_growth(&part->live, f) > 0 && growth[f] > 0;
    }
    return blamed;
}
