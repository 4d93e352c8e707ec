#include "verdict/attribution.h"

#include "verdict/refills.h"

#include <string.h>

/* Outside these shares of the total's growth, the blamed stacks are not the whole story. */
static const double MIN_EXPLAINED = 0.97, MAX_EXPLAINED_AT_CAP = 1.25;

/* Where there was no time to see a trend, a stack is blamed for this share of the growth. */
static const double MIN_SHARE = 0.02;

/* Tests of a stack. The first three are tried in turn, from the strictest to the most lenient. */
typedef enum standard { PROVEN, RISING, HOLDING, PROVEN_OR_STEADY } standard;

typedef struct inquest {
    const dossier *dossier;
    const plan *plan;
    uint64_t iterations;
    double total[FIELDS];
} inquest;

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

static bool is_to_blame(const inquest *inquest, const trail *trail, standard standard,
                        double growth[FIELDS]) {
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
static bool is_spoken_for(const inquest *inquest, const trail *twin, standard standard) {
    const trail *plain = twin->twin_of ? inquest->dossier->trails : NULL;
    while (plain && plain->stack != twin->twin_of) {
        plain = plain->next;
    }
    double growth[FIELDS];
    return plain && is_to_blame(inquest, plain, standard, growth);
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
        } else {
            blamed->shares[kept++] = blamed->shares[i];
        }
    }
    blamed->count = kept;
}

/* Its growth is the sum of all that it blames, including stacks beyond the last that is kept. */
static attribution blame(const inquest *inquest, standard standard) {
    attribution blamed = {0};
    for (const trail *each = inquest->dossier->trails; each; each = each->next) {
        share share = {.trail = each};
        if (is_to_blame(inquest, each, standard, share.growth) &&
            !is_spoken_for(inquest, each, standard)) {
            rank(&blamed, share);
            add_to(blamed.growth, &share, 1);
        }
    }
    if (standard != HOLDING) {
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
    inquest inquest = {dossier, plan, iterations, {0, 0}};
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

static void blame_recent(attribution *blamed, const dossier *dossier, bool only_doomed,
                         double least) {
    double (*growth_of)(const series *, field) = only_doomed ? recent_slope : recent_growth;
    *blamed = (attribution){0};
    for (const trail *each = dossier->trails; each; each = each->next) {
        share share = {.trail = each};
        for (field f = 0; f < FIELDS && each->part && !each->twin_of; f++) {
            share.growth[f] = growth_of(&each->part->live, f);
        }
        if (share.growth[FIELD_SIZE] > least && (each->is_doomed || !only_doomed)) {
            rank(blamed, share);
            add_to(blamed->growth, &share, 1);
        }
    }
}

static void take_recent_total(attribution *blamed, const dossier *dossier) {
    for (field f = 0; f < FIELDS; f++) {
        blamed->growth[f] = recent_slope(&dossier->evidence.net, f);
    }
}

void attribute_doom(attribution *blamed, const dossier *dossier) {
    blame_recent(blamed, dossier, true, 0);
    if (blamed->count == 0) {
        attribute_suspicion(blamed, dossier, true);
    }
}

void attribute_suspicion(attribution *blamed, const dossier *dossier, bool with_stacks) {
    *blamed = (attribution){0};
    if (with_stacks) {
        blame_recent(blamed, dossier, false,
                     MIN_SHARE * recent_slope(&dossier->evidence.net, FIELD_SIZE));
    }
    take_recent_total(blamed, dossier);
}
