#include "verdict/decision.h"

#include "verdict/rest.h"

/* A fitted rate is not exact to the last digit. */
static const double ALLOWANCE_MARGIN = 1.001;

static standing weigh(hearing *hearing, const dossier *dossier, const plan *plan,
                      uint64_t iterations) {
    bool is_last = plan_is_over(plan, iterations);
    if ((plan->fixed_length && !is_last) ||
        structure_defers(&dossier->structure, plan, iterations)) {
        return UNDECIDED;
    }
    ruling ruling = rule_on(&dossier->evidence, plan);
    if (ruling != RULING_FLAT && dossier->never_doubles && has_paused(&dossier->evidence, plan)) {
        return BOUNDED;
    }
    const char *proof = structure_convicts(&dossier->structure);
    if (!proof && (ruling == RULING_FLAT || ruling == RULING_BOUNDED)) {
        if (dossier->structure.doubt) {
            return UNDECIDED;
        }
        return ruling == RULING_FLAT && !dossier->structure.bounded_at ? FLAT : BOUNDED;
    }
    double allowed = dossier->counts_bytes ? plan->allowed_growth * ALLOWANCE_MARGIN : 0;
    /* An allowed leak must not cover for faster growth that is not proven yet. */
    bool total_allowed = allowed > 0 && floor_growth(&dossier->evidence.net, FIELD_SIZE) <= allowed;
    if (ruling > RULING_UNDECIDED) {
        attribute(&hearing->attribution, dossier, plan, iterations);
        hearing->reason = ruling == RULING_STAIR ? "stair" : "steady";
    } else if (proof) {
        attribute_doom(&hearing->attribution, dossier);
        hearing->reason = proof;
        hearing->is_doomed = true;
    } else {
        return is_last && total_allowed ? ALLOWED : UNDECIDED;
    }
    if (allowed > 0 && hearing->attribution.growth[FIELD_SIZE] <= allowed) {
        return total_allowed ? ALLOWED : UNDECIDED;
    }
    /* Rather than convict with nothing to blame, give stacks until the next look. */
    bool awaits_stacks = hearing->attribution.count == 0 && dossier->can_blame &&
                         dossier->suspicion < SUSPICION_GROWTH;
    return awaits_stacks && !is_last ? UNDECIDED : CONVICTED;
}

void hear(hearing *hearing, const dossier *dossier, const plan *plan, uint64_t iterations) {
    *hearing = (struct hearing){CONVICTED, dossier->suspicion,
                                .reason = dossier->overflows ? "capacity" : "cap"};
    if (dossier->capped) {
        attribute(&hearing->attribution, dossier, plan, iterations);
        return;
    }
    hearing->standing = weigh(hearing, dossier, plan, iterations);
    hearing->is_excused = hearing->standing == ALLOWED;
    hearing->is_doomed &= hearing->standing == CONVICTED;
    if (hearing->standing == UNDECIDED && !plan_is_over(plan, iterations) &&
        dossier->suspicion < SUSPICION_GROWTH) {
        hearing->suspicion = dossier->structure.has_losses
                                 ? SUSPICION_GROWTH
                                 : rule_suspects(&dossier->evidence, plan);
    }
}

bool is_unsettled(const trail *trail, const hearing *hearing, const dossier *dossier,
                  const plan *plan) {
    return trail->part && !trail->twin_of && !trail->is_left_out &&
           rule_doubts(&dossier->evidence, trail->part, plan) &&
           !attribution_blames(&hearing->attribution, &(share){.trail = trail});
}

double items_gained(const dossier *dossier, standing standing) {
    bool is_at_rest = standing < ALLOWED && !dossier->has_suppressed;
    return is_at_rest
               ? 0
               : recent_slope(&dossier->acquired, dossier->counts_bytes ? FIELD_COUNT : FIELD_SIZE);
}

bool is_only_their_table(const dossier *of_reserves, double items) {
    enum { LARGEST_ENTRY = 64 };
    return items > 0 && !of_reserves->capped &&
           recent_slope(&of_reserves->evidence.net, FIELD_SIZE) <=
               (1 + RATE_NOISE) * LARGEST_ENTRY * items;
}

/* Any of them may be lost. A search costs too much to make one where nothing was kept. */
static bool has_kept_blocks(const evidence *evidence) {
    slice blocks = whole_slice(&evidence->net, FIELD_COUNT);
    return bucket(blocks, blocks.to - 1) > floor_of(blocks) ||
           floor_growth(&evidence->released, FIELD_COUNT) > 0;
}

/* A quick loop searches early, and after that only for what was too young to tell the last time. */
static bool is_search_due(const dossier *dossier, const plan *plan, uint64_t iterations) {
    uint64_t samples = plan_samples(plan, iterations), first = plan_proving_look(plan);
    if (samples >= plan_convicting_look(plan)) {
        return true;
    }
    if (!plan->is_quick || samples < first) {
        return false;
    }
    bool is_due = samples <= 2 * first;
    for (const trail *each = dossier->trails; each && !is_due; each = each->next) {
        is_due = plan_samples(plan, each->held_since) > samples / 4 &&
                 each->held.count >= (int64_t)samples / 4;
    }
    return is_due;
}

inspection_need inspection_need_at(standing worst, standing heap, const dossier *dossier,
                                   const plan *plan, uint64_t iterations) {
    uint64_t samples = plan_samples(plan, iterations);
    bool may_acquit = worst < UNDECIDED || (heap == UNDECIDED && plan_is_over(plan, iterations));
    if (may_acquit) {
        /* What was bounded may since have left its container for another. */
        bool is_in_doubt = has_kept_blocks(&dossier->evidence) || dossier->structure.bounded_at;
        return !plan->is_quick && is_in_doubt ? INSPECTION_NEEDED : INSPECTION_NOT_DUE;
    }
    if (!plan_is_milestone(plan, samples)) {
        return INSPECTION_NOT_DUE;
    }
    if (heap != UNDECIDED || plan->fixed_length || !is_search_due(dossier, plan, iterations)) {
        /* With the heap at rest, it is a container that keeps the loop going. */
        bool is_filling = heap < UNDECIDED || is_suspect(dossier) ||
                          (samples == plan_blaming_look(plan) && !plan->fixed_length);
        return is_filling ? INSPECTION_FOR_CLAIMS : INSPECTION_NOT_DUE;
    }
    /* A sum of losses may be let go after a few batches, so it gets one more doubling. */
    return plan->is_quick && samples > plan_proving_look(plan) ? INSPECTION_OF_GRAPHS
                                                               : INSPECTION_NEEDED;
}

decision decide_on_look(standing worst, bool has_filling_container, const plan *plan,
                        uint64_t iterations) {
    static const char *const clean_reasons[] = {"flat", "bounded", "allowed"};
    if (worst < UNDECIDED && !has_filling_container) {
        return (decision){LEAKLOOP_CLEAN, clean_reasons[worst]};
    }
    return (decision){LEAKLOOP_INCONCLUSIVE, plan_is_over(plan, iterations) ? "unsettled" : NULL};
}

decision decide_on_time(const plan *plan, double seconds) {
    bool is_up = plan->time_limit && seconds >= plan->time_limit;
    return (decision){LEAKLOOP_INCONCLUSIVE, is_up ? "time_limit" : NULL};
}

bool is_suspect(const dossier *dossier) {
    return recent_growth(&dossier->evidence.net, FIELD_SIZE) > 0;
}

void hear_suspect(hearing *hearing, const dossier *dossier, bool with_stacks) {
    *hearing = (struct hearing){UNDECIDED, SUSPICION_GROWTH, .reason = "growing"};
    attribute_suspicion(&hearing->attribution, dossier, with_stacks);
}
