#include "measurement/inspection.h"

#include "hooks/heap/ledger.h"

typedef struct site_losses {
    losses losses;
    bool has_suppressed_stack, has_other_stack;
} site_losses;

typedef struct tallies {
    const plan *plan;
    site_losses by_site[SITES];
    uint64_t by_stack[UINT16_MAX + 1][FATES];
} tallies;

static void count_block(const node *block, fate fate, void *context) {
    tallies *tallies = context;
    site_losses *site = &tallies->by_site[block->site];
    if (stack_is_suppressed(block->stack)) {
        site->has_suppressed_stack = true;
        return;
    }
    if (block->stack) {
        tallies->by_stack[plain_stack_id(block->stack)][fate]++;
    }
    if (fate == FATE_LOST) {
        site->has_other_stack |= block->stack != NO_STACK;
        losses_add(&site->losses, block->birth * tallies->plan->stretch, tallies->plan);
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

static void enter_stacks(dossier *dossier, const tallies *tallies, const books *books) {
    for (trail *each = dossier->trails; each; each = each->next) {
        followed_stack *followed = (followed_stack *)each;
        const uint64_t *blocks = tallies->by_stack[followed->id];
        each->is_doomed = stack_has_fate(blocks, FATE_LOST) || stack_has_fate(blocks, FATE_SPENT);
        if (!each->is_doomed && stack_has_fate(blocks, FATE_BOUNDED)) {
            /* Its later blocks are left out of the counts, as those of a suppression are. */
            stack_at(followed->id)->is_suppressed = followed->is_bounded = true;
            dossier->structure.bounded_at = books->iterations;
        }
    }
}

bool inspect(account *heap, books *books, claim_lister *list_claims, inspection_need need) {
    claims claims = list_claims ? list_claims(need) : (struct claims){0};
    bool searches = !claims.is_unready && (need >= INSPECTION_NEEDED || claims.count > 0);
    tallies *tallies = searches ? pages_map(sizeof *tallies) : NULL;
    if (!tallies) {
        return false;
    }
    tallies->plan = &books->plan;
    fates_find(claims.items, claims.count, count_block, tallies);
    structure *structure = &heap->dossier.structure;
    enter_losses(structure, tallies, books);
    enter_stacks(&heap->dossier, tallies, books);
    structure->has_spent_graph = false;
    for (size_t i = 0; i < claims.count; i++) {
        structure->has_spent_graph |= claims.items[i].fate == FATE_SPENT;
    }
    pages_unmap(tallies, sizeof *tallies);
    return true;
}
