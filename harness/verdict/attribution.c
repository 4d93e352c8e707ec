#include "verdict/attribution.h"

#include <string.h>

/* A smaller share of the growth is not worth blaming, nor looking further for. */
static const double MIN_SHARE = 0.02;

static bool holds_a_share(const blame_context *context, const stack_series *of_stack,
                          double growth[FIELDS]) {
    double iterations = (double)(context->iterations - of_stack->held_since + 1);
    growth[FIELD_SIZE] = (double)of_stack->held.size / iterations;
    growth[FIELD_COUNT] = (double)of_stack->held.count / iterations;
    /* A stack whose floor has not risen holds a sawtooth or something that is merely live. */
    const series *series = of_stack->part ? &of_stack->part->live : NULL;
    bool lasts = !series || series->length < WINDOWS || floor_growth(series, FIELD_SIZE) > 0;
    return of_stack->held_since && !of_stack->twin_of && of_stack->held.count > 0 && lasts &&
           growth[FIELD_SIZE] >= MIN_SHARE * context->total[FIELD_SIZE];
}

static bool has_grown_lately(const blame_context *context, const stack_series *of_stack,
                             double growth[FIELDS]) {
    bool only_unfreeable = context->criterion == UNFREEABLE;
    for (field f = 0; f < FIELDS; f++) {
        growth[f] = !of_stack->part || of_stack->twin_of ? 0
                    : only_unfreeable                    ? recent_slope(&of_stack->part->live, f)
                                                         : recent_growth(&of_stack->part->live, f);
    }
    return growth[FIELD_SIZE] > 0 && (of_stack->is_unfreeable || !only_unfreeable);
}

static bool drifts(const blame_context *context, const stack_series *of_stack,
                   double growth[FIELDS]) {
    /* Less than half a pointer a step, which is not worth the search for its holder. */
    enum { FEWEST_BYTES = 4 };
    drift drift = stack_series_drift(of_stack);
    memcpy(growth, drift.growth, sizeof drift.growth);
    bool matters = drift.kind > DRIFT_INTERMITTENT &&
                   (*drift.growth >= FEWEST_BYTES || !context->history->counts_bytes);
    bool is_sought = context->criterion == DRIFTING ||
                     (context->criterion == DRIFTING_UNBOUNDED && !of_stack->is_evicted);
    return drift.kind && !of_stack->is_left_out &&
           (of_stack->is_unfreeable || (is_sought && matters));
}

static void growth_in_later_half(const series *series, amount now, double growth[FIELDS]) {
    const int64_t levels[FIELDS] = {now.size, now.count};
    for (field f = 0; f < FIELDS; f++) {
        double before = series->length ? level_from(whole_slice(series, f), WINDOWS / 2) : 0;
        growth[f] = ((double)levels[f] - before) / ((double)series->samples / 2 + 1);
    }
}

static bool surges(const blame_context *context, const stack_series *of_stack,
                   double growth[FIELDS]) {
    if (!of_stack->part || of_stack->twin_of) {
        return false;
    }
    growth_in_later_half(&of_stack->part->live, of_stack->held, growth);
    return growth[FIELD_SIZE] > 0 && growth[FIELD_SIZE] >= MIN_SHARE * context->total[FIELD_SIZE] &&
           !(context->criterion == GAINING && of_stack->is_left_out);
}

static bool is_to_blame(const blame_context *context, const stack_series *of_stack,
                        double growth[FIELDS]) {
    criterion criterion = context->criterion;
    if (criterion >= DRIFTING) {
        return (criterion >= SURGING ? surges : drifts)(context, of_stack, growth);
    }
    if (criterion >= RECENT) {
        return has_grown_lately(context, of_stack, growth);
    }
    if (criterion == HOLDING || !of_stack->part) {
        return criterion == HOLDING && holds_a_share(context, of_stack, growth);
    }
    bool needs_proof =
        criterion == PROVEN ||
        (criterion == PROVEN_OR_STEADY &&
         !shape_of(&of_stack->part->live, FIELD_COUNT, plan_full_horizon(context->plan)).steady);
    return rule_blames(of_stack->part, context->plan, needs_proof, growth);
}

/* A twin speaks only where its plain stack, which holds the same blocks, does not. */
static bool is_spoken_for(const blame_context *context, const stack_series *twin) {
    const stack_series *plain = twin->twin_of ? context->history->stacks : NULL;
    while (plain && plain->stack != twin->twin_of) {
        plain = plain->next;
    }
    double growth[FIELDS];
    return plain && is_to_blame(context, plain, growth);
}

static void add_to(double sum[FIELDS], const share *share, int sign) {
    sum[FIELD_SIZE] += sign * share->growth[FIELD_SIZE];
    sum[FIELD_COUNT] += sign * share->growth[FIELD_COUNT];
}

static void rank(attribution *blamed, share share) {
    size_t place = blamed->count;
    blamed->count += blamed->count < MAX_SITES;
    for (; place > 0 && blamed->shares[place - 1].growth[FIELD_SIZE] < share.growth[FIELD_SIZE];
         place--) {
        if (place < MAX_SITES) {
            blamed->shares[place] = blamed->shares[place - 1];
        }
    }
    if (place < MAX_SITES) {
        blamed->shares[place] = share;
    }
}

/* Refilling a ring from before the loop looks just like a leak until the ring has turned over. */
static void drop_refillers(attribution *blamed, const evidence *evidence) {
    const series *parts[MAX_REFILLERS];
    size_t count = blamed->count < MAX_REFILLERS ? blamed->count : MAX_REFILLERS, kept = 0;
    for (size_t i = 0; i < count; i++) {
        parts[i] = &blamed->shares[i].of_stack->part->live;
    }
    unsigned refillers = find_refillers(evidence, parts, count);
    for (size_t i = 0; i < blamed->count; i++) {
        if (i < count && refillers >> i & 1) {
            add_to(blamed->growth, &blamed->shares[i], -1);
            blamed->refillers[i] = blamed->shares[i].of_stack;
        } else {
            blamed->shares[kept++] = blamed->shares[i];
        }
    }
    blamed->count = kept;
}

bool attribution_blames(const attribution *blamed, share *share) {
    for (size_t i = 0; i < MAX_REFILLERS; i++) {
        if (blamed->refillers[i] == share->of_stack) {
            return false;
        }
    }
    return blamed->context.history &&
           is_to_blame(&blamed->context, share->of_stack, share->growth) &&
           !is_spoken_for(&blamed->context, share->of_stack);
}

/* Its growth is the sum of all that it blames, including stacks beyond the last that is kept. */
static attribution blame(const blame_context *context, criterion criterion) {
    attribution blamed = {.context = *context};
    blamed.context.criterion = criterion;
    for (const stack_series *each = context->history->stacks; each; each = each->next) {
        share share = {.of_stack = each};
        if (attribution_blames(&blamed, &share)) {
            rank(&blamed, share);
            add_to(blamed.growth, &share, 1);
        }
    }
    if (criterion != HOLDING && criterion < RECENT) {
        drop_refillers(&blamed, &context->history->evidence);
    }
    return blamed;
}

/* A rare leak has taken too few steps to be proven when a faster one ends the loop. It is blamed if
 * the total has the growth to show for it. */
static void add_rare_stacks(const blame_context *context, attribution *proven) {
    attribution with_rare = blame(context, PROVEN_OR_STEADY);
    bool fits = false;
    for (field f = 0; f < FIELDS; f++) {
        fits |= context->total[f] >= (proven->growth[f] + with_rare.growth[f]) / 2;
    }
    if (fits && with_rare.growth[FIELD_SIZE] >= proven->growth[FIELD_SIZE]) {
        *proven = with_rare;
    }
}

/* Whether the total's growth is a better figure than the sum of the stacks that explain it. */
static bool total_beats_sum(const meter_history *history, double total, double sum) {
    /* Releases from before the loop make the total the less exact. */
    if (floor_growth(&history->evidence.released, FIELD_SIZE) != 0) {
        return false;
    }
    /* At the cap a stack may hold mostly an iteration's passing needs. */
    if (history->capped) {
        return sum > (1 + 2 * RATE_NOISE) * total;
    }
    /* Stacks that take turns overstate their sum, and a straight total has nothing else in it. */
    const series *net = &history->evidence.net;
    return sum > total || floor_growth(net, FIELD_SIZE) == late_floor_growth(net, FIELD_SIZE);
}

void attribute(attribution *blamed, const meter_history *history, const plan *plan,
               uint64_t iterations) {
    blame_context context = {.history = history, .plan = plan, .iterations = iterations};
    bool exact[FIELDS] = {true, true}, explained = false;
    for (field f = 0; f < FIELDS; f++) {
        context.total[f] = history->capped
                               ? climb_rate(&history->climbs[f])
                               : rule_total_growth(&history->evidence, plan, f, &exact[f]);
    }
    double total = context.total[FIELD_SIZE];
    for (criterion criterion = PROVEN; criterion <= HOLDING && !explained; criterion++) {
        if (criterion == HOLDING && blamed->count > 0 && !history->capped) {
            break;
        }
        *blamed = blame(&context, criterion);
        explained = blamed->count > 0 &&
                    (!exact[FIELD_SIZE] || blamed->growth[FIELD_SIZE] >= (1 - MIN_SHARE) * total);
        if (explained && criterion == PROVEN) {
            add_rare_stacks(&context, blamed);
        }
    }
    /* A total includes whatever else is still filling, so blamed stacks give the better figure. */
    if (!explained ||
        (exact[FIELD_SIZE] && total_beats_sum(history, total, blamed->growth[FIELD_SIZE]))) {
        memcpy(blamed->growth, context.total, sizeof context.total);
    }
}

void attribute_unfreeable(attribution *blamed, const meter_history *history) {
    *blamed = blame(&(blame_context){.history = history}, UNFREEABLE);
    if (blamed->count == 0) {
        attribute_suspicion(blamed, history, true);
    }
}

void attribute_suspicion(attribution *blamed, const meter_history *history, bool with_stacks) {
    blame_context context = {.history = history};
    for (field f = 0; f < FIELDS; f++) {
        context.total[f] = recent_slope(&history->evidence.net, f);
    }
    *blamed = with_stacks ? blame(&context, RECENT) : (attribution){0};
    memcpy(blamed->growth, context.total, sizeof context.total);
}

void attribute_gains(attribution *blamed, const meter_history *history) {
    *blamed = blame(&(blame_context){.history = history}, GAINING);
    for (field f = 0; f < FIELDS; f++) {
        blamed->growth[f] = recent_slope(&history->evidence.net, f);
    }
}

void attribute_drift(attribution *blamed, const meter_history *history, criterion criterion,
                     const double total[FIELDS]) {
    blame_context context = {.history = history};
    *blamed = blame(&context, criterion);
    /* Many stacks may each gain a block too seldom to drift. */
    if (criterion != DRIFTING_UNFREEABLE && 2 * blamed->growth[FIELD_SIZE] < total[FIELD_SIZE]) {
        *blamed = blame(&context, RECENT);
        memcpy(blamed->growth, total, sizeof blamed->growth);
    }
}

void attribute_surge(attribution *blamed, const meter_history *history) {
    blame_context context = {.history = history};
    amount top = {history->climbs[FIELD_SIZE].top, history->climbs[FIELD_COUNT].top};
    growth_in_later_half(&history->evidence.net, top, context.total);
    *blamed = blame(&context, SURGING);
    memcpy(blamed->growth, context.total, sizeof context.total);
}
