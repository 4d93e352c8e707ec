#include "verdict/decision.h"

#include "verdict/rest.h"
#include "verdict/watch_policy.h"

/* A fitted rate is not exact to the last digit. */
static const double ALLOWANCE_MARGIN = 1.001;

static status weigh(assessment *assessment, const meter_history *history, const plan *plan,
                    uint64_t iterations) {
    bool is_last = plan_is_over(plan, iterations);
    if (history->same_holder.is_whole_meter) {
        return BOUNDED;
    }
    if ((plan->fixed_length && !is_last) ||
        structure_defers(&history->structure, plan, iterations)) {
        return UNDECIDED;
    }
    reason proof = structure_flags(&history->structure, plan);
    bool is_early = plan_samples(plan, iterations) < plan_first_look(plan);
    if (is_early && !proof) {
        return UNDECIDED;
    }
    growth_kind growth_kind =
        is_early ? GROWTH_UNDECIDED : growth_kind_of(&history->evidence, plan);
    if (growth_kind != GROWTH_FLAT && history->never_doubles &&
        has_paused(&history->evidence, plan)) {
        return BOUNDED;
    }
    if (!proof && (growth_kind == GROWTH_FLAT || growth_kind == GROWTH_BOUNDED)) {
        if (history->structure.doubt) {
            return UNDECIDED;
        }
        return growth_kind == GROWTH_FLAT && !history->structure.bounded_at ? FLAT : BOUNDED;
    }
    double allowed = history->counts_bytes ? plan->allowed_growth * ALLOWANCE_MARGIN : 0;
    /* An allowed leak must not cover for faster growth that is not proven yet. */
    bool total_allowed = allowed > 0 && floor_growth(&history->evidence.net, FIELD_SIZE) <= allowed;
    if (growth_kind > GROWTH_UNDECIDED) {
        attribute(&assessment->attribution, history, plan, iterations);
        assessment->reason = growth_kind == GROWTH_STAIR ? REASON_STAIR : REASON_STEADY;
    } else if (proof) {
        attribute_unfreeable(&assessment->attribution, history);
        assessment->reason = proof;
        assessment->is_unfreeable = true;
    } else {
        return is_last && total_allowed ? ALLOWED : UNDECIDED;
    }
    if (allowed > 0 && assessment->attribution.growth[FIELD_SIZE] <= allowed) {
        return total_allowed ? ALLOWED : UNDECIDED;
    }
    /* Rather than flag it with nothing to blame, give stacks until the next look. */
    bool awaits_stacks = assessment->attribution.count == 0 && history->can_blame &&
                         history->suspicion < SUSPICION_GROWTH;
    return awaits_stacks && !is_last ? UNDECIDED : FLAGGED;
}

/* A graph that grows leaves blocks behind in every step, and a backward through it frees some. */
static bool may_be_growing_graph(const meter_history *history) {
    return history->structure.makes_graphs && history->steps_gaining >= GRAPH_STEPS / 4 &&
           history->evidence.net.samples >= GRAPH_STEPS / 2;
}

bool assess_graph(assessment *assessment, const meter_history *history, const plan *plan) {
    *assessment = (struct assessment){FLAGGED, SUSPICION_GROWTH, .reason = REASON_GRAPH};
    attribute_unfreeable(&assessment->attribution, history);
    return assessment->attribution.context.criterion == UNFREEABLE &&
           *assessment->attribution.growth > plan->allowed_growth * ALLOWANCE_MARGIN;
}

reason assess_reported_graph(assessment *assessment, const meter_history *history, const plan *plan,
                             bool has_suppressions) {
    if (history) {
        assess_suspect(assessment, history, true);
    }
    assessment->reason = REASON_GRAPH;
    if (has_suppressions && history && assessment->attribution.count == 0) {
        return REASON_ALLOWED;
    }
    assessment->is_excused =
        plan->allowed_growth > 0 && *assessment->attribution.growth <= plan->allowed_growth;
    return assessment->is_excused ? REASON_ALLOWED : REASON_GRAPH;
}

bool is_gaining(const stack_series *of_stack, const plan *plan) {
    /* A loop takes stacks too late for a drift to show. */
    return of_stack->held.count > 1 &&
           (policy_of(plan)->goes_by_drift
                ? stack_series_gains_blocks(of_stack)
                : !of_stack->is_left_out && of_stack->part &&
                      recent_growth(&of_stack->part->live, FIELD_COUNT) > 0);
}

void assess(assessment *assessment, const meter_history *history, const plan *plan,
            uint64_t iterations, double flagged_pace) {
    bool goes_by_drift = policy_of(plan)->goes_by_drift;
    *assessment = (struct assessment){FLAGGED, history->suspicion,
                                      .reason = history->overflows ? REASON_CAPACITY : REASON_CAP};
    if (history->capped && goes_by_drift) {
        attribute_surge(&assessment->attribution, history);
        return;
    }
    if (history->capped) {
        attribute(&assessment->attribution, history, plan, iterations);
        return;
    }
    if (meter_history_only_tracks_demand(history)) {
        /* A leak too rare to show here leaves its arrays' objects on the heap. */
        assessment->status = history->evidence.net.largest > 0 ? BOUNDED : FLAT;
        return;
    }
    if (goes_by_drift) {
        assess_drift(assessment, history, plan, flagged_pace);
        return;
    }
    assessment->status = weigh(assessment, history, plan, iterations);
    assessment->is_excused = assessment->status == ALLOWED;
    assessment->is_unfreeable &= assessment->status == FLAGGED;
    if (assessment->status == UNDECIDED && !plan_is_over(plan, iterations) &&
        history->suspicion < SUSPICION_GROWTH) {
        assessment->suspicion = history->structure.has_losses || may_be_growing_graph(history)
                                    ? SUSPICION_GROWTH
                                    : rule_suspects(&history->evidence, plan);
    }
}

bool is_unsettled(const stack_series *of_stack, const assessment *assessment,
                  const meter_history *history, const plan *plan) {
    return of_stack->part && !of_stack->twin_of && !of_stack->is_left_out &&
           rule_doubts(&history->evidence, of_stack->part, plan) &&
           !attribution_blames(&assessment->attribution, &(share){.of_stack = of_stack});
}

double items_gained(const meter_history *history, status status) {
    bool is_at_rest =
        status < ALLOWED && !history->has_suppressed && !history->same_holder.is_found;
    return is_at_rest
               ? 0
               : recent_slope(&history->acquired, history->counts_bytes ? FIELD_COUNT : FIELD_SIZE);
}

bool is_only_their_table(const meter_history *of_reserves, double items) {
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

/* After the first two searches, another is only for what was too young to tell the last time. */
static bool has_news(const meter_history *history, const plan *plan, uint64_t samples) {
    bool is_due = samples <= 2UL * GRAPH_STEPS;
    for (const stack_series *each = history->stacks; each && !is_due; each = each->next) {
        is_due = plan_samples(plan, each->held_since) > samples / 4 &&
                 each->held.count >= (int64_t)samples / 4;
    }
    return samples >= GRAPH_STEPS && is_due;
}

static bool is_search_due(const meter_history *history, const plan *plan, uint64_t samples) {
    return samples >= plan_flagging_look(plan) ||
           (policy_of(plan)->searches_early && has_news(history, plan, samples));
}

inspection_need inspection_need_at(status worst, status heap, const meter_history *history,
                                   const plan *plan, uint64_t iterations) {
    uint64_t samples = plan_samples(plan, iterations);
    bool may_pass = worst < UNDECIDED || (heap == UNDECIDED && plan_is_over(plan, iterations));
    if (may_pass) {
        /* What was bounded may since have left its container for another. */
        bool is_in_doubt = has_kept_blocks(&history->evidence) || history->structure.bounded_at;
        return policy_of(plan)->searches_before_passing && is_in_doubt ? INSPECTION_NEEDED
                                                                       : INSPECTION_NOT_DUE;
    }
    bool has_doubled = (samples & (samples - 1)) == 0;
    if (heap == UNDECIDED && has_doubled && history->stacks && may_be_growing_graph(history) &&
        has_news(history, plan, samples)) {
        return INSPECTION_OF_GRAPHS;
    }
    if (!plan_is_milestone(plan, samples)) {
        return INSPECTION_NOT_DUE;
    }
    if (heap != UNDECIDED || plan->fixed_length || !is_search_due(history, plan, samples)) {
        /* With the heap at rest, it is a container that keeps the loop going. */
        bool is_filling = heap < UNDECIDED || is_suspect(history) ||
                          (samples == plan_blaming_look(plan) && !plan->fixed_length);
        return is_filling ? INSPECTION_FOR_FACTS : INSPECTION_NOT_DUE;
    }
    return policy_of(plan)->searches_early && samples > GRAPH_STEPS ? INSPECTION_OF_GRAPHS
                                                                    : INSPECTION_NEEDED;
}

reason decide_on_look(status worst, bool has_filling_container, const plan *plan,
                      uint64_t iterations, bool is_over) {
    static const reason clean_reasons[] = {REASON_FLAT, REASON_BOUNDED, REASON_ALLOWED};
    if (worst >= UNDECIDED || has_filling_container) {
        return is_over ? REASON_UNSETTLED : NO_REASON;
    }
    bool is_cut_short = policy_of(plan)->program_is_in_charge &&
                        plan_samples(plan, iterations) < policy_of(plan)->first_pass;
    return is_cut_short ? REASON_TOO_SHORT : clean_reasons[worst];
}

reason decide_on_left_out(const plan *plan, uint64_t iterations) {
    uint64_t length = plan->fixed_length ? plan->warmup + plan->fixed_length : 1;
    return iterations >= length ? REASON_ALLOWED : NO_REASON;
}

reason decide_on_time(const plan *plan, double seconds) {
    return plan->time_limit && seconds >= plan->time_limit ? REASON_TIME_LIMIT : NO_REASON;
}

reason decide_on_end(reason reason, bool expects_leak) {
    bool no_longer_leaks = expects_leak && verdict_for(reason) == LEAKLOOP_CLEAN;
    return !reason ? REASON_LEFT_EARLY : no_longer_leaks ? REASON_NO_LONGER_LEAKS : reason;
}

reason decide_on_watch(reason reason, bool wastes_passes, bool is_out_of_memory) {
    /* Under a limit on address space, the tables of blocks are the first to go. */
    bool yields = gravity_of(reason) <= GRAVITY_CUT_OFF || reason == REASON_LOST_COUNT;
    return !yields            ? reason
           : wastes_passes    ? REASON_GRAPH
           : is_out_of_memory ? REASON_OUT_OF_MEMORY
                              : reason;
}

bool yields_to_fault(reason reason) {
    return gravity_of(reason) <= GRAVITY_GROWING || reason == REASON_BLIND;
}

bool is_suspect(const meter_history *history) {
    return !history->same_holder.is_whole_meter &&
           recent_growth(&history->evidence.net, FIELD_SIZE) > 0;
}

void assess_suspect(assessment *assessment, const meter_history *history, bool with_stacks) {
    *assessment = (struct assessment){UNDECIDED, SUSPICION_GROWTH, .reason = REASON_GROWING};
    attribute_suspicion(&assessment->attribution, history, with_stacks);
}

void assess_peak(assessment *assessment, int64_t peak) {
    *assessment =
        (struct assessment){FLAGGED, .reason = REASON_PEAK, .attribution.growth = {(double)peak}};
}

enum { VOTE_MAY_STOP, VOTE_GO_ON, VOTE_MUST_STOP };

int ranks_vote(ranks *ranks, reason own, bool has_looked, bool may_go_on) {
    leakloop_verdict verdict = verdict_for(own);
    if (has_looked) {
        ranks->clean_reason = verdict == LEAKLOOP_CLEAN ? own : NO_REASON;
    }
    bool can_wait = may_go_on && (verdict == LEAKLOOP_CLEAN || verdict == LEAKLOOP_LEAK);
    ranks->vote = !own ? VOTE_GO_ON : can_wait ? VOTE_MAY_STOP : VOTE_MUST_STOP;
    return ranks->vote;
}

reason ranks_decide(const ranks *ranks, reason own, int winner) {
    if (winner == VOTE_GO_ON) {
        return ranks->vote == VOTE_MAY_STOP ? NO_REASON : own;
    }
    if (ranks->vote != VOTE_GO_ON) {
        return own;
    }
    if (winner < VOTE_GO_ON) {
        return REASON_RANK_GONE;
    }
    return ranks->clean_reason ? ranks->clean_reason : REASON_RANK_STOPPED;
}
