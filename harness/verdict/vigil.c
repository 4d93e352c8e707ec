#include "verdict/vigil.h"

/* Real runs keep some tens of bytes a step on purpose, and one small graph is a few thousand. */
enum { PACE = 1024 };

/* What is kept at rare times is a leak if it is this much more than a list of numbers with one for
 * each step would take. */
enum { KEEPSAKE = 4096, LISTED_NUMBER = 32 };

enum { LOOKS_PER_DOUBLING = 16 };

uint64_t vigil_next_look(uint64_t samples) {
    uint64_t stride = 1;
    while (2 * stride * LOOKS_PER_DOUBLING <= samples) {
        stride *= 2;
    }
    return samples < FIRST_VIGIL ? FIRST_VIGIL : (samples / stride + 1) * stride;
}

/* Sums over the stacks, or what the total alone shows. */
typedef struct growth {
    double per_step;
    double keepsakes; /* each time, beyond the list of numbers */
    double gained;    /* over the spans that show it */
    uint64_t span;    /* the longest of those */
} growth;

typedef struct tally_of_drifts {
    growth all, lasting;
    double doomed, left_out; /* per step */
} tally_of_drifts;

static void add_growth(growth *sum, drift drift, bool may_be_keepsake) {
    double beyond_list = (*drift.growth - LISTED_NUMBER) * drift.wait;
    sum->per_step += *drift.growth;
    sum->keepsakes += may_be_keepsake && drift.wait >= 2 && beyond_list > 0 ? beyond_list : 0;
    sum->gained += *drift.growth * (double)drift.span;
    sum->span = drift.span > sum->span ? drift.span : sum->span;
}

static void add_drift(tally_of_drifts *tally, drift drift, drifter drifter, const plan *plan) {
    if (drift.kind > DRIFT_FITFUL) {
        add_growth(&tally->all, drift, drifter == ONE_SOURCE);
    }
    if (drift.kind > DRIFT_SLOWING && drift.span >= plan_patience(plan)) {
        add_growth(&tally->lasting, drift, drifter == ONE_SOURCE);
    }
}

/* Stacks may only be taking over from others, or refilling a store from before the first step. */
static growth confirmed(growth of_stacks, const evidence *evidence) {
    if (of_stacks.span == 0 ||
        4 * range_over(&evidence->net, of_stacks.span + evidence->net.width) < of_stacks.gained) {
        return (growth){0};
    }
    of_stacks.per_step -= *drift_of(&evidence->released, SUM_OF_STACKS).growth;
    return of_stacks;
}

static tally_of_drifts tally_stacks(const dossier *dossier, const plan *plan) {
    tally_of_drifts tally = {0};
    for (const trail *each = dossier->trails; each; each = each->next) {
        drift drift = trail_drift(each);
        if (each->is_left_out) {
            tally.left_out += *drift.growth;
        } else {
            add_drift(&tally, drift, trail_drifter(each), plan);
            tally.doomed += each->is_doomed ? *drift.growth : 0;
        }
    }
    tally.all = confirmed(tally.all, &dossier->evidence);
    tally.lasting = confirmed(tally.lasting, &dossier->evidence);
    return tally;
}

static bool is_too_much(growth growth, const dossier *dossier, double leniency) {
    return !dossier->counts_bytes
               ? growth.per_step > 0
               : growth.per_step >= leniency * PACE || growth.keepsakes >= leniency * KEEPSAKE;
}

static void convict(hearing *hearing, const char *reason) {
    hearing->standing = CONVICTED;
    hearing->reason = reason;
}

void hear_watched(hearing *hearing, const dossier *dossier, const plan *plan, bool is_convicted) {
    *hearing = (struct hearing){FLAT, SUSPICION_GROWTH, .reason = "growing"};
    if (dossier->capped) {
        attribute_surge(&hearing->attribution, dossier);
        convict(hearing, dossier->overflows ? "capacity" : "cap");
        return;
    }
    tally_of_drifts stacks = tally_stacks(dossier, plan), total = {0};
    drifter drifter = dossier->trails ? SUM_OF_STACKS : ONE_SOURCE;
    drift whole = drift_of(&dossier->evidence.net, drifter);
    *whole.growth -= stacks.left_out;
    add_drift(&total, whole, drifter, plan);

    double leniency = is_convicted ? 0.5 : 1;
    double pace =
        stacks.all.per_step > total.all.per_step ? stacks.all.per_step : total.all.per_step;
    bool is_by_stacks = is_too_much(stacks.lasting, dossier, leniency);
    if (is_by_stacks || is_too_much(total.lasting, dossier, leniency)) {
        bool is_rare = is_by_stacks && stacks.lasting.per_step < leniency * PACE;
        convict(hearing, is_rare && dossier->counts_bytes ? "recurring" : "steady");
    } else if (stacks.doomed > 0 && structure_convicts(&dossier->structure)) {
        convict(hearing, dossier->structure.keeps_losing ? "lost" : "graph");
        hearing->is_doomed = true;
    } else if (is_too_much(stacks.all, dossier, 1) || is_too_much(total.all, dossier, 1) ||
               (dossier->structure.doubt && pace > 0)) {
        hearing->standing = UNDECIDED;
    } else {
        hearing->standing = pace > 0 ? ALLOWED : FLAT;
    }
    if (hearing->standing > FLAT) {
        attribute_drift(&hearing->attribution, dossier, hearing->is_doomed, whole.growth);
    }
    if (dossier->counts_bytes && plan->allowed_growth > 0 && hearing->standing > ALLOWED &&
        *hearing->attribution.growth <= plan->allowed_growth) {
        hearing->standing = ALLOWED;
        hearing->is_excused = true;
    }
}

bool vigil_has_news(const dossier *dossier) {
    /* What is bounded may since have left its container, and what was held may now be lost. */
    enum { BOUNDED_FACTOR = 2, HELD_FACTOR = 16 };
    for (const trail *each = dossier->trails; each; each = each->next) {
        bool was_bounded = each->is_left_out && each->inspected_blocks > 0;
        if (was_bounded ? each->held.count >= BOUNDED_FACTOR * each->inspected_blocks
                        : each->held.count > HELD_FACTOR * each->inspected_blocks &&
                              trail_gains_blocks(each)) {
            return true;
        }
    }
    return vigil_has_newcomer(dossier);
}

bool vigil_has_newcomer(const dossier *dossier) {
    for (const trail *each = dossier->trails; each; each = each->next) {
        bool is_new =
            !each->was_seen_gaining && !each->is_left_out && each->held.count >= FIRST_INSPECTION;
        drift drift = is_new ? trail_drift(each) : (struct drift){0};
        if (drift.kind == DRIFT_STEADY && drift.growth[FIELD_COUNT] > 0) {
            return true;
        }
    }
    return false;
}

decision decide_on_watch(standing worst, uint64_t samples) {
    if (worst >= UNDECIDED) {
        return (decision){LEAKLOOP_INCONCLUSIVE, "unsettled"};
    }
    if (samples < FIRST_INSPECTION) {
        return (decision){LEAKLOOP_INCONCLUSIVE, "too_short"};
    }
    return (decision){LEAKLOOP_CLEAN, worst == FLAT ? "bounded" : "allowed"};
}

void vigil_reconsider_cap(dossier *dossier) {
    uint64_t samples = dossier->evidence.net.samples;
    if (!dossier->capped || !dossier->capped_at) {
        dossier->capped_at = dossier->capped ? samples + 1 : 0;
        return;
    }
    uint64_t since = samples + 1 - dossier->capped_at;
    bool has_fallen_back = dossier->climbs[FIELD_SIZE].samples < since;
    if (has_fallen_back || (since >= dossier->capped_at / 4 + 4UL * FIRST_INSPECTION &&
                            dossier->climbs[FIELD_SIZE].refusals == 0)) {
        dossier->capped = false;
        dossier->capped_at = 0;
        for (field f = 0; f < FIELDS; f++) {
            int64_t top = dossier->climbs[f].top;
            dossier->climbs[f] = (climb){.base = top, .top = top};
        }
    }
}
