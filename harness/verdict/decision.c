#include "verdict/decision.h"

/* A fitted rate is not exact to the last digit. */
static const double ALLOWANCE_MARGIN = 1.001;

static standing weigh(hearing *hearing, const dossier *dossier, const plan *plan,
                      uint64_t iterations) {
    bool is_last = plan_is_over(plan, iterations);
    if (plan->fixed_length && !is_last) {
        return UNDECIDED;
    }
    ruling ruling = rule_on(&dossier->evidence, plan);
    if (ruling == RULING_FLAT || ruling == RULING_BOUNDED) {
        return ruling == RULING_FLAT ? FLAT : BOUNDED;
    }
    double allowed = dossier->counts_bytes ? plan->allowed_growth * ALLOWANCE_MARGIN : 0;
    /* An allowed leak must not cover for faster growth that is not proven yet. */
    bool total_allowed = allowed > 0 && floor_growth(&dossier->evidence.net, FIELD_SIZE) <= allowed;
    if (ruling == RULING_UNDECIDED) {
        return is_last && total_allowed ? ALLOWED : UNDECIDED;
    }
    attribute(&hearing->attribution, dossier, plan, iterations);
    if (allowed > 0 && hearing->attribution.growth[FIELD_SIZE] <= allowed) {
        return total_allowed ? ALLOWED : UNDECIDED;
    }
    hearing->reason = ruling == RULING_STAIR ? "stair" : "steady";
    /* Rather than convict with nothing to blame, give stacks until the next look. */
    bool awaits_stacks = hearing->attribution.count == 0 && dossier->can_blame &&
                         dossier->suspicion < SUSPICION_GROWTH;
    return awaits_stacks && !is_last ? UNDECIDED : CONVICTED;
}

void hear(hearing *hearing, const dossier *dossier, const plan *plan, uint64_t iterations) {
    *hearing = (struct hearing){CONVICTED, dossier->suspicion, .reason = "cap"};
    if (dossier->capped) {
        attribute(&hearing->attribution, dossier, plan, iterations);
        return;
    }
    hearing->standing = weigh(hearing, dossier, plan, iterations);
    if (hearing->standing == UNDECIDED && !plan_is_over(plan, iterations) &&
        dossier->suspicion < SUSPICION_GROWTH) {
        hearing->suspicion = rule_suspects(&dossier->evidence, plan);
    }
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

bool suspect(hearing *hearing, const dossier *dossier) {
    *hearing = (struct hearing){UNDECIDED, SUSPICION_GROWTH, .reason = "growing"};
    return attribute_suspicion(&hearing->attribution, dossier);
}

decision decide_at_close(decision so_far, bool expects_leak) {
    if (!so_far.reason) {
        return (decision){LEAKLOOP_ERROR, "left_early"};
    }
    return expects_leak && so_far.verdict == LEAKLOOP_CLEAN
               ? (decision){LEAKLOOP_ERROR, "no_longer_leaks"}
               : so_far;
}
