#include "session/inspection.h"

#include "explain/holders/library_caches.h"
#include "hooks/heap/ledger.h"
#include "verdict/watch_policy.h"

#include <string.h>

typedef struct site_losses {
    cohorts losses, unknown;
    bool has_suppressed_stack, has_other_stack;
} site_losses;

typedef struct tallies {
    const plan *plan;
    site_losses by_site[SITES];
    stack_reachability by_stack[UINT16_MAX + 1];
    bool is_gaining[UINT16_MAX + 1], is_cache_entry[UINT16_MAX + 1];
    bool has_any;
} tallies;

static void count_block(const node *block, reachability reachability, void *context) {
    tallies *tallies = context;
    site_losses *site = block->is_mapping ? &(site_losses){0} : &tallies->by_site[block->site];
    tallies->has_any = true;
    if (stack_is_suppressed(block->stack) && !plain_stack(block->stack)->is_bounded) {
        site->has_suppressed_stack = true;
        return;
    }
    uint64_t birth = plan_iteration_at(tallies->plan, block->birth);
    if (block->stack) {
        stack_reachability *stack = &tallies->by_stack[plain_stack_id(block->stack)];
        stack->blocks[reachability]++;
        cohorts_add(&stack->held, reachability == BLOCK_HELD ? birth : 0, tallies->plan);
    }
    if (reachability == BLOCK_LOST || reachability == BLOCK_UNKNOWN) {
        site->has_other_stack |= block->stack != NO_STACK;
        cohorts_add(reachability == BLOCK_LOST ? &site->losses : &site->unknown, birth,
                    tallies->plan);
    }
}

/* `doubt` is why some blocks' reachability is unknown, or that of all if none was visited. */
static void enter_losses(structure *structure, const tallies *tallies, const char *doubt,
                         const session *session) {
    struct structure if_lost = {0};
    structure->has_losses = structure->keeps_losing = false;
    for (const site_losses *site = tallies->by_site; site < tallies->by_site + SITES; site++) {
        /* What a suppressed stack lost before it was known has no stack. */
        if (site->has_other_stack || !site->has_suppressed_stack) {
            structure_add_losses(structure, &site->losses, &session->plan, session->iterations);
            structure_add_losses(&if_lost, &site->unknown, &session->plan, session->iterations);
        }
    }
    structure->has_losses |= if_lost.has_losses;
    structure->doubt = if_lost.keeps_losing || !tallies->has_any ? doubt : NULL;
}

static const stack_reachability *reachability_of(const stack_series *of_stack,
                                                 const tallies *tallies) {
    return &tallies->by_stack[((const followed_stack *)of_stack)->id];
}

static void enter_bounds(meter_history *history, const tallies *tallies, const session *session) {
    bool any_spills = false;
    for (const stack_series *each = history->stacks; each; each = each->next) {
        any_spills |= spills(reachability_of(each, tallies), each->held_since, session->iterations);
    }
    for (stack_series *each = history->stacks; each; each = each->next) {
        followed_stack *followed = (followed_stack *)each;
        const stack_reachability *marks = reachability_of(each, tallies);
        followed->has_spilled |= spills(marks, each->held_since, session->iterations);
        stack *stack = stack_at(followed->id);
        bool bounded = !followed->has_spilled && !each->is_unfreeable &&
                       is_bounded(marks, stack->is_bounded, any_spills);
        each->is_left_out = bounded || followed->suppressed_by || each->is_final;
        each->inspected_blocks = bounded ? each->held.count : each->inspected_blocks;
        if (!each->twin_of && bounded != stack->is_bounded) {
            /* Its later blocks are left out of the counts, as those of a suppression are. */
            stack->is_suppressed = stack->is_bounded = bounded;
            each->unbounded_at = bounded ? 0 : session->iterations;
            history->structure.bounded_at = session->iterations;
        }
    }
}

/* By when the run is this many times as long, a watch has made two more searches. */
enum { SECOND_OPINION = 8 };

static void enter_unfreeable(meter_history *history, const tallies *tallies, object_facts facts) {
    structure *structure = &history->structure;
    bool finds_losses = structure->keeps_losing;
    uint64_t samples = history->evidence.net.samples;
    for (stack_series *each = history->stacks; each; each = each->next) {
        const stack_reachability *marks = reachability_of(each, tallies);
        bool has_lost = marks->blocks[BLOCK_LOST] > 0, gains = stack_series_gains_blocks(each);
        bool is_losing = finds_losses && has_lost && is_unfreeable(marks);
        /* Stale pointers can make losses seem to have stopped. So they are looked at again, and a
         * watch takes them back only if a much later search agrees. */
        bool awaits_second = !is_losing && gains && samples < SECOND_OPINION * each->losing_at &&
                             policy_of(tallies->plan)->program_is_in_charge;
        each->losing_at = is_losing ? samples : each->losing_at;
        each->is_unfreeable = is_unfreeable(marks) || awaits_second;
        structure->keeps_losing |= awaits_second;
        each->was_seen_gaining |= gains;
        bool is_open = structure->doubt || marks->blocks[BLOCK_UNKNOWN] > 0 ||
                       (has_lost && !finds_losses) || awaits_second;
        each->inspected_blocks = is_open ? 0 : each->held.count;
    }
    structure->has_growing_graph = structure->has_spent_graph = false;
    for (size_t i = 0; i < facts.count; i++) {
        structure->has_spent_graph |= facts.items[i].kind == FACT_SPENT_GRAPH;
        structure->has_growing_graph |=
            structure->has_spent_graph || facts.items[i].kind == FACT_WAITING_GRAPH;
    }
}

static bool is_ruled_out(const known_holder *row, const meter_history *history, const plan *plan) {
    const stack_series *each = history->stacks;
    while (each && !(is_gaining(each, plan) && library_cache_is_ruled_out(row, each->stack))) {
        each = each->next;
    }
    return each;
}

static bool has_grown(const stack_series *of_stack) {
    return of_stack->part && !of_stack->is_left_out && of_stack->part->has_regrown &&
           of_stack->held.count > 0;
}

/* Returns one of those that may be filling, or NULL. */
static const known_holder *find_library_caches(const session *session, tallies *tallies,
                                               reachability_question *question) {
    const known_holder *found = NULL;
    for (size_t i = 0; i < session->meter_count; i++) {
        const meter_history *history = &session->meters[i].history;
        for (const stack_series *each = history->stacks; each; each = each->next) {
            const known_holder *row = is_gaining(each, &session->plan)
                                          ? library_cache_of(each->stack)
                                      : has_grown(each) ? library_call_of(each->stack)
                                                        : NULL;
            if (row && !is_ruled_out(row, history, &session->plan)) {
                /* Any stack in its library only may be filling one that is known by a variable. */
                found = found && row->kind == KNOWN_NATIVE_VARIABLE ? found : row;
                question->seeks_cache_variables |= row->kind == KNOWN_NATIVE_VARIABLE;
                tallies->is_cache_entry[((const followed_stack *)each)->id] |=
                    row->kind != KNOWN_NATIVE_VARIABLE;
            }
        }
    }
    return found;
}

/* The same for test frameworks. A list that doubles copies its records, so their stacks need not be
 * gaining. */
static const known_holder *find_framework_records(const meter_history *heap, const plan *plan,
                                                  tallies *tallies) {
    const known_holder *found = NULL;
    for (const stack_series *each = heap->stacks; each; each = each->next) {
        const known_holder *row = each->held.count > 0 ? framework_records_of(each->stack) : NULL;
        if (row && !is_ruled_out(row, heap, plan)) {
            found = row;
            tallies->is_cache_entry[((const followed_stack *)each)->id] = true;
        }
    }
    return found;
}

bool inspect(meter_state *heap, session *session, fact_lister *list_facts, inspection_need need) {
    object_facts facts = list_facts ? list_facts(need) : (struct object_facts){0};
    tallies *tallies = facts.failure ? NULL : pages_map(sizeof *tallies);
    if (!tallies) {
        if (need >= INSPECTION_NEEDED) {
            heap->history.structure.doubt = facts.failure ? facts.failure : NO_MEMORY_FOR_SEARCH;
        }
        return need >= INSPECTION_NEEDED;
    }
    reachability_question question = {facts.items, facts.count,
                                      .is_cache_entry = tallies->is_cache_entry};
    bool is_long_run = policy_of(&session->plan)->program_is_in_charge;
    const known_holder *cache = NULL;
    overlook_everywhere(session, true);
    if (is_long_run || need >= INSPECTION_NEEDED || heap->assessment.status == FLAGGED) {
        cache = find_library_caches(session, tallies, &question);
    }
    if (!is_long_run && !list_facts) {
        const known_holder *records =
            find_framework_records(&heap->history, &session->plan, tallies);
        question.seeks_records = records;
        cache = records ? records : cache;
    }
    overlook_everywhere(session, false);
    if (need < INSPECTION_NEEDED && facts.count == 0 && !cache) {
        pages_unmap(tallies, sizeof *tallies);
        return false;
    }
    tallies->plan = &session->plan;
    /* Reading the older blocks takes long, and most watched runs grow a little. */
    bool seeks_losses = !is_long_run || need >= INSPECTION_NEEDED;
    question.is_gaining = is_long_run ? tallies->is_gaining : NULL;
    for (const stack_series *each = heap->history.stacks; question.is_gaining && each;
         each = each->next) {
        tallies->is_gaining[((const followed_stack *)each)->id] |=
            seeks_losses && stack_series_gains_blocks(each);
    }
    const char *doubt = reachability_find(question, count_block, tallies);
    if (seeks_losses) {
        enter_losses(&heap->history.structure, tallies, doubt, session);
        enter_unfreeable(&heap->history, tallies, facts);
    }
    for (size_t i = 0; i < session->meter_count; i++) {
        enter_bounds(&session->meters[i].history, tallies, session);
    }
    if (heap->history.structure.bounded_at == session->iterations) {
        text words = {0};
        text_format(&words, "%s%s%s", facts.filling ? facts.filling : "",
                    facts.filling && cache ? ", and in " : "", cache ? cache->words : "");
        session->bounded_by = words.length > 0
                                  ? arena_copy(&session->arena, text_string(&words), words.length)
                                  : session->bounded_by;
        text_release(&words);
    }
    pages_unmap(tallies, sizeof *tallies);
    return true;
}
