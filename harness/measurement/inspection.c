#include "measurement/inspection.h"

#include "explain/holders/library_caches.h"
#include "hooks/heap/ledger.h"
#include "verdict/vigil.h"

typedef struct site_losses {
    cohorts losses, unknown;
    bool has_suppressed_stack, has_other_stack;
} site_losses;

typedef struct tallies {
    const plan *plan;
    site_losses by_site[SITES];
    stack_fates by_stack[UINT16_MAX + 1];
    bool is_gaining[UINT16_MAX + 1];
    bool has_any;
} tallies;

static void count_block(const node *block, fate fate, void *context) {
    tallies *tallies = context;
    site_losses *site = block->is_mapping ? &(site_losses){0} : &tallies->by_site[block->site];
    tallies->has_any = true;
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
    if (fate == FATE_LOST || fate == FATE_UNKNOWN) {
        site->has_other_stack |= block->stack != NO_STACK;
        cohorts_add(fate == FATE_LOST ? &site->losses : &site->unknown, birth, tallies->plan);
    }
}

/* `doubt` is why some fates are unknown, or all of them if none was visited. */
static void enter_losses(structure *structure, const tallies *tallies, const char *doubt,
                         const books *books) {
    struct structure if_lost = {0};
    structure->has_losses = structure->keeps_losing = false;
    for (const site_losses *site = tallies->by_site; site < tallies->by_site + SITES; site++) {
        /* What a suppressed stack lost before it was known has no stack. */
        if (site->has_other_stack || !site->has_suppressed_stack) {
            structure_add_losses(structure, &site->losses, &books->plan, books->iterations);
            structure_add_losses(&if_lost, &site->unknown, &books->plan, books->iterations);
        }
    }
    structure->has_losses |= if_lost.has_losses;
    structure->doubt = if_lost.keeps_losing || !tallies->has_any ? doubt : NULL;
}

static const stack_fates *fates_of(const trail *trail, const tallies *tallies) {
    return &tallies->by_stack[((const followed_stack *)trail)->id];
}

static void enter_bounds(dossier *dossier, const tallies *tallies, const books *books) {
    bool any_spills = false;
    for (const trail *each = dossier->trails; each; each = each->next) {
        any_spills |= spills(fates_of(each, tallies), each->held_since, books->iterations);
    }
    for (trail *each = dossier->trails; each; each = each->next) {
        followed_stack *followed = (followed_stack *)each;
        const stack_fates *fates = fates_of(each, tallies);
        followed->has_spilled |= spills(fates, each->held_since, books->iterations);
        stack *stack = stack_at(followed->id);
        bool bounded = !followed->has_spilled && !each->is_doomed &&
                       (stack->is_bounded || is_bounded(fates, any_spills));
        each->is_left_out = bounded || followed->suppressed_by;
        each->inspected_blocks = bounded ? each->held.count : each->inspected_blocks;
        if (!each->twin_of && bounded != stack->is_bounded) {
            /* Its later blocks are left out of the counts, as those of a suppression are. */
            stack->is_suppressed = stack->is_bounded = bounded;
            dossier->structure.bounded_at = books->iterations;
        }
    }
}

static void enter_doom(dossier *dossier, const tallies *tallies, claims claims) {
    for (trail *each = dossier->trails; each; each = each->next) {
        const stack_fates *fates = fates_of(each, tallies);
        each->is_doomed = is_doomed(fates);
        each->was_seen_gaining |= trail_gains_blocks(each);
        /* A few stale pointers can make losses seem to have stopped, so they are looked at again.
         */
        bool is_open = dossier->structure.doubt || fates->blocks[FATE_UNKNOWN] > 0 ||
                       (fates->blocks[FATE_LOST] > 0 && !dossier->structure.keeps_losing);
        each->inspected_blocks = is_open ? 0 : each->held.count;
    }
    dossier->structure.has_spent_graph = false;
    for (size_t i = 0; i < claims.count; i++) {
        dossier->structure.has_spent_graph |= claims.items[i].kind == CLAIM_SPENT;
    }
}

static bool may_fill_library_cache(const books *books) {
    for (size_t i = 0; books->plan.is_watch && i < books->account_count; i++) {
        for (const trail *each = books->accounts[i].dossier.trails; each; each = each->next) {
            if (!each->is_left_out && each->held.count > 1 &&
                library_caches_may_hold(each->stack) && trail_gains_blocks(each)) {
                return true;
            }
        }
    }
    return false;
}

bool inspect(account *heap, books *books, claim_lister *list_claims, inspection_need need) {
    claims claims = list_claims ? list_claims(need) : (struct claims){0};
    fate_question question = {claims.items, claims.count,
                              .knows_library_caches = may_fill_library_cache(books)};
    bool has_claims = claims.count > 0 || question.knows_library_caches;
    if (need < INSPECTION_NEEDED && (!has_claims || claims.failure)) {
        return false;
    }
    tallies *tallies = claims.failure ? NULL : pages_map(sizeof *tallies);
    if (!tallies) {
        heap->dossier.structure.doubt = claims.failure ? claims.failure : NO_MEMORY_FOR_SEARCH;
        return true;
    }
    tallies->plan = &books->plan;
    /* Reading the older blocks takes long, and most watched runs grow a little. */
    bool seeks_losses = !books->plan.is_watch || need >= INSPECTION_NEEDED;
    question.is_gaining = books->plan.is_watch ? tallies->is_gaining : NULL;
    for (const trail *each = heap->dossier.trails; question.is_gaining && each; each = each->next) {
        tallies->is_gaining[((const followed_stack *)each)->id] |=
            seeks_losses && trail_gains_blocks(each);
    }
    const char *doubt = fates_find(question, count_block, tallies);
    if (seeks_losses) {
        enter_losses(&heap->dossier.structure, tallies, doubt, books);
        enter_doom(&heap->dossier, tallies, claims);
    }
    for (size_t i = 0; i < books->account_count; i++) {
        enter_bounds(&books->accounts[i].dossier, tallies, books);
    }
    pages_unmap(tallies, sizeof *tallies);
    return true;
}
