#include "verdict/structure.h"

/* Stale pointers make some blocks look held. */
static const double MOST_BLOCKS = 2.0 / 3;

void cohorts_add(cohorts *cohorts, uint64_t birth, const plan *plan) {
    if (birth <= plan->warmup || birth == cohorts->first || birth == cohorts->last) {
        return;
    }
    cohorts->has_third = cohorts->first != cohorts->last;
    cohorts->first = !cohorts->first || birth < cohorts->first ? birth : cohorts->first;
    cohorts->last = birth > cohorts->last ? birth : cohorts->last;
}

static uint64_t middle_of(uint64_t from, uint64_t to) { return to - (to - from) / 2; }

static bool is_past_patience(const plan *plan, uint64_t iterations) {
    return plan_is_over(plan, iterations) ||
           plan_samples(plan, iterations) >= plan_flagging_look(plan);
}

void structure_add_losses(structure *structure, const cohorts *losses, const plan *plan,
                          uint64_t iterations) {
    structure->has_losses |= losses->first > 0;
    /* Losses that have stopped are one-off growth, and only recent ones may be a ring whose
     * pointers are in disguise. */
    uint64_t middle = middle_of(plan->warmup, iterations);
    bool has_lasted = losses->first < middle &&
                      (policy_of(plan)->searches_early || is_past_patience(plan, iterations));
    structure->keeps_losing |= losses->has_third && losses->last >= middle &&
                               (has_lasted || policy_of(plan)->program_is_in_charge);
}

bool spills(const stack_reachability *stack, uint64_t held_since, uint64_t iterations) {
    /* The latest few may be in a variable too, or in a shorter window. */
    return stack->blocks[BLOCK_OWNED] > 0 && stack->held.has_third &&
           stack->held.first < middle_of(held_since, iterations);
}

bool is_bounded(const stack_reachability *stack, bool was_bounded, bool any_spills) {
    uint64_t within = stack->blocks[BLOCK_OWNED] + stack->blocks[BLOCK_BOUNDED];
    double all = (double)(within + stack->blocks[BLOCK_HELD]);
    if (is_unfreeable(stack) || stack->blocks[BLOCK_OWNED] > 0) {
        return !is_unfreeable(stack);
    }
    if (was_bounded) {
        return !any_spills || (double)stack->blocks[BLOCK_HELD] <= MOST_BLOCKS * all;
    }
    return within > 0 && (double)within >= MOST_BLOCKS * all &&
           !(any_spills && stack->held.has_third);
}

reason structure_flags(const structure *structure, const plan *plan) {
    if (structure->keeps_losing) {
        return REASON_LOST;
    }
    /* A watch can retract its verdict, and should speak before the program runs out of memory. */
    if (policy_of(plan)->program_is_in_charge) {
        return structure->has_growing_graph ? REASON_GRAPH : NO_REASON;
    }
    return structure->has_spent_graph && structure->graph_is_wasted ? REASON_SPENT_GRAPH
                                                                    : NO_REASON;
}

bool structure_defers(const structure *structure, const plan *plan, uint64_t iterations) {
    return (structure->has_losses && !policy_of(plan)->searches_early &&
            !structure->graph_is_wasted && !is_past_patience(plan, iterations)) ||
           (structure->bounded_at == iterations && !plan_is_over(plan, iterations));
}
