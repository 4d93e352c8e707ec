#include "verdict/structure.h"

/* Stale pointers make some blocks look held. */
static const double MOST_BLOCKS = 2.0 / 3;

void losses_add(losses *losses, uint64_t birth, const plan *plan) {
    if (birth <= plan->warmup || birth == losses->first || birth == losses->last) {
        return;
    }
    losses->has_third = losses->first != losses->last;
    losses->first = !losses->first || birth < losses->first ? birth : losses->first;
    losses->last = birth > losses->last ? birth : losses->last;
}

void structure_add_losses(structure *structure, const losses *losses, const plan *plan,
                          uint64_t iterations) {
    /* Losses that have stopped are one-off growth, and only recent ones may be a ring whose
     * pointers are in disguise. */
    uint64_t middle = iterations - plan_samples(plan, iterations) / 2;
    structure->has_losses |= losses->first > 0;
    structure->keeps_losing |=
        losses->has_third && losses->first < middle && losses->last >= middle;
}

bool stack_has_fate(const uint64_t blocks[FATES], fate fate) {
    uint64_t all = 0;
    for (enum fate each = 0; each < FATES; each++) {
        all += blocks[each];
    }
    return blocks[fate] > 0 &&
           (fate != FATE_BOUNDED || (double)blocks[fate] >= MOST_BLOCKS * (double)all);
}

static bool is_past_patience(const plan *plan, uint64_t iterations) {
    return plan_is_over(plan, iterations) ||
           plan_samples(plan, iterations) >= plan_convicting_look(plan);
}

const char *structure_convicts(const structure *structure, const plan *plan, uint64_t iterations) {
    if (structure->keeps_losing && (plan->is_quick || is_past_patience(plan, iterations))) {
        return "lost";
    }
    return structure->has_spent_graph ? "spent_graph" : NULL;
}

bool structure_defers(const structure *structure, const plan *plan, uint64_t iterations) {
    return (structure->has_losses && !plan->is_quick && !is_past_patience(plan, iterations)) ||
           (structure->bounded_at == iterations && !plan_is_over(plan, iterations));
}
