#include "verdict/decision.h"

#include "verdict/rest.h"

/* A fitted rate is not exact to the last digit. */
static const double ALLOWANCE_MARGIN = 1.001;

static status weigh(assessment *assessment, const meter_history *history, const plan *plan,
                    uint64_t iterations) {
    bool is_last = plan_is_over(plan, iterations);
    if ((plan->fixed_length && !is_last) ||
        structure_defers(&history->structure, plan, iterations)) {
        return UNDECIDED;
    }
    const char *proof = structure_flags(&history->structure, plan);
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
        assessment->reason = growth_kind == GROWTH_STAIR ? "stair" : "steady";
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
    *assessment = (struct assessment){FLAGGED, SUSPICION_GROWTH, .reason = "graph"};
    attribute_unfreeable(&assessment->attribution, history);
    return assessment->attribution.context.criterion == UNFREEABLE &&
           *assessment->attribution.growth > plan->allowed_growth * ALLOWANCE_MARGIN;
}

void assess(assessment *assessment, const meter_history *history, const plan *plan,
            uint64_t iterations) {
    *assessment = (struct assessment){FLAGGED, history->suspicion,
                                      .reason = history->overflows ? "capacity" : "cap"};
    if (history->capped) {
        attribute(&assessment->attribution, history, plan, iterations);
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
    bool is_at_rest = status < ALLOWED && !history->has_suppressed;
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
           (plan->is_quick && has_news(history, plan, samples));
}

inspection_need inspection_need_at(status worst, status heap, const meter_history *history,
                                   const plan *plan, uint64_t iterations) {
    uint64_t samples = plan_samples(plan, iterations);
    bool may_pass = worst < UNDECIDED || (heap == UNDECIDED && plan_is_over(plan, iterations));
    if (may_pass) {
        /* What was bounded may since have left its container for another. */
        bool is_in_doubt = has_kept_blocks(&history->evidence) || history->structure.bounded_at;
        return !plan->is_quick && is_in_doubt ? INSPECTION_NEEDED : INSPECTION_NOT_DUE;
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
    return plan->is_quick && samples > GRAPH_STEPS ? INSPECTION_OF_GRAPHS : INSPECTION_NEEDED;
}

decision decide_on_look(status worst, bool has_filling_container, const plan *plan,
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

bool is_suspect(const meter_history *history) {
    return recent_growth(&history->evidence.net, FIELD_SIZE) > 0;
}

void assess_suspect(assessment *assessment, const meter_history *history, bool with_stacks) {
    *assessment = (struct assessment){UNDECIDED, SUSPICION_GROWTH, .reason = "growing"};
    attribute_suspicion(&assessment->attribution, history, with_stacks);
}

enum { VOTE_MAY_STOP, VOTE_GO_ON, VOTE_MUST_STOP };

int ranks_vote(ranks *ranks, decision own, bool has_looked, bool may_go_on) {
    if (has_looked) {
        ranks->clean_reason = own.verdict == LEAKLOOP_CLEAN ? own.reason : NULL;
    }
    bool is_growth_kind = own.verdict == LEAKLOOP_CLEAN || own.verdict == LEAKLOOP_LEAK;
    ranks->vote = !own.reason                   ? VOTE_GO_ON
                  : is_growth_kind && may_go_on ? VOTE_MAY_STOP
                                                : VOTE_MUST_STOP;
    return ranks->vote;
}

decision ranks_decide(const ranks *ranks, decision own, int winner) {
    if (winner == VOTE_GO_ON) {
        return ranks->vote == VOTE_MAY_STOP ? (decision){own.verdict, NULL} : own;
    }
    if (ranks->vote != VOTE_GO_ON) {
        return own;
    }
    if (winner < VOTE_GO_ON) {
        return (decision){LEAKLOOP_ERROR, "other_rank"};
    }
    return ranks->clean_reason ? (decision){LEAKLOOP_CLEAN, ranks->clean_reason}
                               : (decision){LEAKLOOP_INCONCLUSIVE, "other_rank"};
}
