#include "measurement/inspection.h"

#include "explain/holders/pieces.h"
#include "hooks/heap/ledger.h"
#include "verdict/vigil.h"

typedef struct site_losses {
    cohorts losses;
    bool has_suppressed_stack, has_other_stack;
} site_losses;

typedef struct tallies {
    const plan *plan;
    site_losses by_site[SITES];
    stack_fates by_stack[UINT16_MAX + 1];
    bool is_gaining[UINT16_MAX + 1];
} tallies;

static void count_block(const node *block, fate fate, void *context) {
    tallies *tallies = context;
    site_losses *site = &tallies->by_site[block->site];
    if (stack_is_suppressed(block->stack) && !plain_stack(block->stack)->is_bounded) {
        site->has_suppressed_stack = true;
        return;
    }
    uint64_t birth = plan_iteration_at(tallies->plan, block->birth);
    if (block->stack) {
        stack_fates *stack = &tallies->by_stack[plain_stack_id(block->stack)];
        stack->blocks[fate]++;
        cohorts_add(&stack->held, fate == FATE_HELD ? birth : 0, tallies->plan);
    }
    if (fate == FATE_LOST) {
        site->has_other_stack |= block->stack != NO_STACK;
        cohorts_add(&site->losses, birth, tallies->plan);
    }
}

static void enter_losses(structure *structure, const tallies *tallies, const books *books) {
    structure->has_losses = structure->keeps_losing = false;
    for (const site_losses *site = tallies->by_site; site < tallies->by_site + SITES; site++) {
        /* What a suppressed stack lost before it was known has no stack. */
        if (site->has_other_stack || !site->has_suppressed_stack) {
            structure_add_losses(structure, &site->losses, &books->plan, books->iterations);
        }
    }
}

static const stack_fates *fates_of(const trail *trail, const tallies *tallies) {
    return &tallies->by_stack[((const followed_stack *)trail)->id];
}

static void enter_stacks(dossier *dossier, const tallies *tallies, const books *books) {
    bool any_spills = false;
    for (const trail *each = dossier->trails; each; each = each->next) {
        any_spills |= spills(fates_of(each, tallies), each->held_since, books->iterations);
    }
    for (trail *each = dossier->trails; each; each = each->next) {
        followed_stack *followed = (followed_stack *)each;
        const stack_fates *fates = fates_of(each, tallies);
        each->is_doomed = is_doomed(fates);
        followed->has_spilled |= spills(fates, each->held_since, books->iterations);
        stack *stack = stack_at(followed->id);
        bool bounded = !followed->has_spilled && !each->is_doomed &&
                       (stack->is_bounded || is_bounded(fates, any_spills));
        each->is_left_out = bounded || followed->suppressed_by;
        each->inspected_blocks = each->held.count;
        if (!each->twin_of && bounded != stack->is_bounded) {
            /* Its later blocks are left out of the counts, as those of a suppression are. */
            stack->is_suppressed = stack->is_bounded = bounded;
            dossier->structure.bounded_at = books->iterations;
        }
    }
}

static bool may_lose_blocks(const dossier *dossier, tallies *tallies) {
    for (const trail *each = dossier->trails; each; each = each->next) {
        tallies->is_gaining[((const followed_stack *)each)->id] |= trail_gains_blocks(each);
    }
    return may_keep_losing(tallies->is_gaining);
}

bool inspect(account *heap, books *books, claim_lister *list_claims, inspection_need need) {
    claims claims = list_claims ? list_claims(need) : (struct claims){0};
    bool searches = !claims.is_unready && (need >= INSPECTION_NEEDED || claims.count > 0);
    tallies *tallies = searches ? pages_map(sizeof *tallies) : NULL;
    if (!tallies) {
        return false;
    }
    tallies->plan = &books->plan;
    /* A whole search takes seconds beside a framework, and most watched runs grow a little. */
    if (!books->plan.is_watch || claims.count > 0 || may_lose_blocks(&heap->dossier, tallies)) {
        fates_find(claims.items, claims.count, count_block, tallies);
    }
    structure *structure = &heap->dossier.structure;
    enter_losses(structure, tallies, books);
    enter_stacks(&heap->dossier, tallies, books);
    structure->has_spent_graph = false;
    for (size_t i = 0; i < claims.count; i++) {
        structure->has_spent_graph |= claims.items[i].kind == CLAIM_SPENT;
    }
    pages_unmap(tallies, sizeof *tallies);
    return true;
}
