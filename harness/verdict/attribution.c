#include "verdict/attribution.h"

#include <string.h>

/* Outside these shares of the total's growth, the blamed stacks are not the whole story. */
static const double MIN_EXPLAINED = 0.97, MAX_EXPLAINED_AT_CAP = 1.25;

/* Where there was no time to see a trend, a stack is blamed for this share of the growth. */
static const double MIN_SHARE = 0.02;

static bool holds_a_share(const inquest *inquest, const trail *trail, double growth[FIELDS]) {
    double iterations = (double)(inquest->iterations - trail->held_since + 1);
    growth[FIELD_SIZE] = (double)trail->held.size / iterations;
    growth[FIELD_COUNT] = (double)trail->held.count / iterations;
    /* A stack whose floor has not risen holds a sawtooth or something that is merely live. */
    const series *series = trail->part ? &trail->part->live : NULL;
    bool lasts = !series || series->length < WINDOWS || floor_growth(series, FIELD_SIZE) > 0;
    return trail->held_since && !trail->twin_of && trail->held.count > 0 && lasts &&
           growth[FIELD_SIZE] >= MIN_SHARE * inquest->total[FIELD_SIZE];
}

static bool has_grown_lately(const inquest *inquest, const trail *trail, double growth[FIELDS]) {
    bool needs_doom = inquest->standard == DOOMED;
    for (field f = 0; f < FIELDS; f++) {
        growth[f] = !trail->part || trail->twin_of ? 0
                    : needs_doom                   ? recent_slope(&trail->part->live, f)
                                                   : recent_growth(&trail->part->live, f);
    }
    return growth[FIELD_SIZE] > 0 && (trail->is_doomed || !needs_doom);
}

static bool drifts(const inquest *inquest, const trail *trail, double growth[FIELDS]) {
    /* Less than half a pointer a step, which is not worth the search for its holder. */
    enum { FEWEST_BYTES = 4 };
    drift drift = trail_drift(trail);
    memcpy(growth, drift.growth, sizeof drift.growth);
    bool matters = drift.kind > DRIFT_FITFUL &&
                   (*drift.growth >= FEWEST_BYTES || !inquest->dossier->counts_bytes);
    return drift.kind && !trail->is_left_out &&
           (trail->is_doomed || (inquest->standard == DRIFTING && matters));
}

static void growth_in_later_half(const series *series, amount now, double growth[FIELDS]) {
    const int64_t levels[FIELDS] = {now.size, now.count};
    for (field f = 0; f < FIELDS; f++) {
        double before = series->length ? level_from(whole_slice(series, f), WINDOWS / 2) : 0;
        growth[f] = ((double)levels[f] - before) / ((double)series->samples / 2 + 1);
    }
}

static bool surges(const inquest *inquest, const trail *trail, double growth[FIELDS]) {
    if (!trail->part || trail->twin_of) {
        return false;
    }
    growth_in_later_half(&trail->part->live, trail->held, growth);
    return growth[FIELD_SIZE] > 0 && growth[FIELD_SIZE] >= MIN_SHARE * inquest->total[FIELD_SIZE];
}

static bool is_to_blame(const inquest *inquest, const trail *trail, double growth[FIELDS]) {
    standard standard = inquest->standard;
    if (standard >= DRIFTING) {
        return (standard == SURGING ? surges : drifts)(inquest, trail, growth);
    }
    if (standard >= RECENT) {
        return has_grown_lately(inquest, trail, growth);
    }
    if (standard == HOLDING || !trail->part) {
        return standard == HOLDING && holds_a_share(inquest, trail, growth);
    }
    bool needs_proof =
        standard == PROVEN ||
        (standard == PROVEN_OR_STEADY &&
         !shape_of(&trail->part->live, FIELD_COUNT, plan_full_horizon(inquest->plan)).steady);
    return rule_blames(trail->part, inquest->plan, needs_proof, growth);
}

/* A twin speaks only where its plain stack, which holds the same blocks, does not. */
static bool is_spoken_for(const inquest *inquest, const trail *twin) {
    const trail *plain = twin->twin_of ? inquest->dossier->trails : NULL;
    while (plain && plain->stack != twin->twin_of) {
        plain = plain->next;
    }
    double growth[FIELDS];
    return plain && is_to_blame(inquest, plain, growth);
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
static void acquit_refillers(attribution *blamed, const evidence *evidence) {
    const series *parts[MAX_REFILLERS];
    size_t count = blamed->count < MAX_REFILLERS ? blamed->count : MAX_REFILLERS, kept = 0;
    for (size_t i = 0; i < count; i++) {
        parts[i] = &blamed->shares[i].trail->part->live;
    }
    unsigned refillers = find_refillers(evidence, parts, count);
    for (size_t i = 0; i < blamed->count; i++) {
        if (i < count && refillers >> i & 1) {
            add_to(blamed->growth, &blamed->shares[i], -1);
            blamed->refillers[i] = blamed->shares[i].trail;
        } else {
            blamed->shares[kept++] = blamed->shares[i];
        }
    }
    blamed->count = kept;
}

bool attribution_blames(const attribution *blamed, share *share) {
    for (size_t i = 0; i < MAX_REFILLERS; i++) {
        if (blamed->refillers[i] == share->trail) {
            return false;
        }
    }
    return blamed->inquest.dossier && is_to_blame(&blamed->inquest, share->trail, share->growth) &&
           !is_spoken_for(&blamed->inquest, share->trail);
}

/* Its growth is the sum of all that it blames, including stacks beyond the last that is kept. */
static attribution blame(const inquest *inquest, standard standard) {
    attribution blamed = {.inquest = *inquest};
    blamed.inquest.standard = standard;
    for (const trail *each = inquest->dossier->trails; each; each = each->next) {
        share share = {.trail = each};
        if (attribution_blames(&blamed, &share)) {
            rank(&blamed, share);
            add_to(blamed.growth, &share, 1);
        }
    }
    if (standard != HOLDING && standard < RECENT) {
        acquit_refillers(&blamed, &inquest->dossier->evidence);
    }
    return blamed;
}

/* A rare leak has taken too few steps to be proven when a faster one ends the loop. It is blamed if
 * the total has the growth to show for it. */
static void add_rare_stacks(const inquest *inquest, attribution *proven) {
    attribution with_rare = blame(inquest, PROVEN_OR_STEADY);
    bool fits = false;
    for (field f = 0; f < FIELDS; f++) {
        fits |= inquest->total[f] >= (proven->growth[f] + with_rare.growth[f]) / 2;
    }
    if (fits && with_rare.growth[FIELD_SIZE] >= proven->growth[FIELD_SIZE]) {
        *proven = with_rare;
    }
}

/* Whether the total's growth is a better figure than the sum of the stacks that explain it. */
static bool total_beats_sum(const dossier *dossier, double total, double sum) {
    /* Releases from before the loop make the total the less exact. */
    if (floor_growth(&dossier->evidence.released, FIELD_SIZE) != 0) {
        return false;
    }
    /* At the cap a stack may hold mostly an iteration's passing needs. */
    if (dossier->capped) {
        return sum > MAX_EXPLAINED_AT_CAP * total;
    }
    /* Stacks that take turns overstate their sum, and a straight total has nothing else in it. */
    const series *net = &dossier->evidence.net;
    return sum > total || floor_growth(net, FIELD_SIZE) == late_floor_growth(net, FIELD_SIZE);
}

void attribute(attribution *blamed, const dossier *dossier, const plan *plan, uint64_t iterations) {
    inquest inquest = {.dossier = dossier, .plan = plan, .iterations = iterations};
    bool exact[FIELDS] = {true, true}, explained = false;
    for (field f = 0; f < FIELDS; f++) {
        inquest.total[f] = dossier->capped
                               ? climb_rate(&dossier->climbs[f])
                               : rule_total_growth(&dossier->evidence, plan, f, &exact[f]);
    }
    double total = inquest.total[FIELD_SIZE];
    for (standard standard = PROVEN; standard <= HOLDING && !explained; standard++) {
        if (standard == HOLDING && blamed->count > 0 && !dossier->capped) {
            break;
        }
        *blamed = blame(&inquest, standard);
        explained = blamed->count > 0 &&
                    (!exact[FIELD_SIZE] || blamed->growth[FIELD_SIZE] >= MIN_EXPLAINED * total);
        if (explained && standard == PROVEN) {
            add_rare_stacks(&inquest, blamed);
        }
    }
    /* A total includes whatever else is still filling, so blamed stacks give the better figure. */
    if (!explained ||
        (exact[FIELD_SIZE] && total_beats_sum(dossier, total, blamed->growth[FIELD_SIZE]))) {
        memcpy(blamed->growth, inquest.total, sizeof inquest.total);
    }
}

void attribute_doom(attribution *blamed, const dossier *dossier) {
    *blamed = blame(&(inquest){.dossier = dossier}, DOOMED);
    if (blamed->count == 0) {
        attribute_suspicion(blamed, dossier, true);
    }
}

void attribute_suspicion(attribution *blamed, const dossier *dossier, bool with_stacks) {
    inquest inquest = {.dossier = dossier};
    for (field f = 0; f < FIELDS; f++) {
        inquest.total[f] = recent_slope(&dossier->evidence.net, f);
    }
    *blamed = with_stacks ? blame(&inquest, RECENT) : (attribution){0};
    memcpy(blamed->growth, inquest.total, sizeof inquest.total);
}

void attribute_drift(attribution *blamed, const dossier *dossier, bool needs_doom,
                     const double total[FIELDS]) {
    inquest inquest = {.dossier = dossier};
    *blamed = blame(&inquest, needs_doom ? DRIFTING_DOOMED : DRIFTING);
    /* Many stacks may each gain a block too seldom to drift. */
    if (!needs_doom && 2 * blamed->growth[FIELD_SIZE] < total[FIELD_SIZE]) {
        *blamed = blame(&inquest, RECENT);
        memcpy(blamed->growth, total, sizeof blamed->growth);
    }
}

void attribute_surge(attribution *blamed, const dossier *dossier) {
    inquest inquest = {.dossier = dossier};
    amount top = {dossier->climbs[FIELD_SIZE].top, dossier->climbs[FIELD_COUNT].top};
    growth_in_later_half(&dossier->evidence.net, top, inquest.total);
    *blamed = blame(&inquest, SURGING);
    memcpy(blamed->growth, inquest.total, sizeof inquest.total);
}
