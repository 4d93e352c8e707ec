#include "session/passes.h"

#include "base/fork.h"
#include "base/list.h"
#include "explain/holders/snapshot.h"
#include "hooks/heap/blocks.h"
#include "session/describe.h"
#include "session/high_water.h"

enum { MOST_FOUND = 8 };

#define CURE "run these passes under torch.no_grad(), or keep only .item() or .detach()"

static struct passes {
    LIST(amount) held_before; /* by the stack's id */
    arena arena;
    loop_result found[MOST_FOUND]; /* each with one finding and one cause */
    size_t count;
    bool is_last_open;
} passes;

static void start_afresh(void) { passes = (struct passes){0}; }
IN_FORKED_CHILD(start_afresh);

void passes_trace(bool does) {
    blocks_trace_every_block(does);
    LIST_RELEASE(passes.held_before);
    for (size_t id = 1; does && id <= stacks_count(); id++) {
        (void)LIST_ADD(passes.held_before, tally_read(&stack_at(id)->counted));
    }
}

static void add_sites(finding *finding, uint64_t traced, outcome *outcome) {
    for (size_t id = 1; id <= stacks_count(); id++) {
        const stack *stack = stack_at(id);
        amount before =
            id <= passes.held_before.count ? passes.held_before.items[id - 1] : (amount){0};
        amount gain = amount_minus(tally_read(&stack->counted), before);
        if (stack->owner == heap_meter.records && !stack->twin_of && gain.size > 0 &&
            gain.count >= GRAPH_STEPS / 4 && !suppression_for(stack, &outcome->session)) {
            blamed_site site = {
                {(double)gain.size / (double)traced, (double)gain.count / (double)traced},
                .stack = stack};
            finding_add_site(finding, site, &outcome->arena);
            finding->growth[FIELD_SIZE] += site.growth[FIELD_SIZE];
            finding->growth[FIELD_COUNT] += site.growth[FIELD_COUNT];
        }
    }
    finding_sort_sites(finding);
}

/* Whatever else the passes gather, such as labels or detached predictions, is no leak. */
static cause *cause_of_graphs(const finding *finding, const uintptr_t *stacks, size_t count) {
    cause *found = NULL;
    for (const blamed_site *site = finding->sites; site < finding->sites + finding->site_count;
         site++) {
        bool is_of_graph = false;
        for (size_t i = 0; i < count; i++) {
            is_of_graph |= stacks[i] == (uintptr_t)site->stack;
        }
        if (is_of_graph && site->cause && site->cause->is_listed &&
            !(site->cause->holder && site->cause->holder->bound) &&
            (!found || site->cause->index < found->index)) {
            found = site->cause;
        }
    }
    return found;
}

static bool has_cause(const loop_result *result, const leak_cause *cause) {
    bool has = false;
    for (size_t i = 0; i < result->cause_count; i++) {
        const stack_frame *at = result->causes[i].at;
        has |=
            !strcmp(result->causes[i].key, cause->key) ||
            (at && cause->at && at->line == cause->at->line && !strcmp(at->file, cause->at->file));
    }
    return has;
}

static bool keep(outcome *outcome, cause *chosen) {
    for (cause *each = outcome->causes; each; each = each->next) {
        each->is_listed = each == chosen;
    }
    chosen->next = NULL;
    chosen->index = 0;
    outcome->causes = chosen;
    loop_result found = describe(outcome, &outcome->arena);
    bool is_new = found.cause_count > 0 && found.finding_count > 0;
    for (size_t i = 0; is_new && i < passes.count; i++) {
        is_new = !has_cause(&passes.found[i], found.causes);
    }
    if (is_new) {
        found.causes->is_of_passes = true;
        found.causes->after_step = outcome->timeline->is_tentative ? 0 : (double)phase_now().step;
        found.causes->pace = "";
        found.causes->holder.hint = CURE;
        passes.found[passes.count++] = found;
    }
    return is_new;
}

bool passes_explain(measurement *measurement, uint64_t traced, const uintptr_t *stacks_of_graphs,
                    size_t stack_count) {
    outcome *outcome = &measurement->outcome;
    const meter_state *heap = heap_state_of(&outcome->session);
    struct outcome of_steps = *outcome;
    outcome->findings = outcome->suspects = NULL;
    outcome->causes = NULL;
    outcome->arena = passes.arena;
    if (heap && passes.count < MOST_FOUND && !passes.is_last_open &&
        findings_add(&outcome->findings, heap->meter, &heap->history,
                     &(assessment){.reason = REASON_GRAPH}, &outcome->arena)) {
        overlook_everywhere(&outcome->session, true);
        add_sites(outcome->findings, traced, outcome);
        overlook_everywhere(&outcome->session, false);
        cause *chosen = NULL;
        if (*outcome->findings->growth > outcome->session.plan.allowed_growth) {
            outcome_explain(outcome, &measurement->driver);
            chosen = cause_of_graphs(outcome->findings, stacks_of_graphs, stack_count);
        }
        passes.is_last_open = chosen && keep(outcome, chosen);
    }
    snapshot_drop();
    passes_trace(false);
    passes.arena = outcome->arena;
    outcome->findings = of_steps.findings;
    outcome->suspects = of_steps.suspects;
    outcome->causes = of_steps.causes;
    outcome->arena = of_steps.arena;
    return passes.is_last_open;
}

const loop_result *passes_settle(bool is_wasted) {
    bool was_open = passes.is_last_open;
    passes.count -= was_open && !is_wasted;
    passes.is_last_open = false;
    return was_open && is_wasted ? &passes.found[passes.count - 1] : NULL;
}

bool passes_are_piling_up(void) {
    return passes.count > 0 && (passes.is_last_open || phase_now().is_in_passes);
}

bool passes_have_leak(void) { return passes.count > 0; }

void passes_describe(loop_result *told, arena *arena) {
    if (passes.count > 0 && told->finding_count == 0) {
        told->suspect_count = told->cause_count = 0;
        told->causes = NULL;
    }
    for (const loop_result *each = passes.found; each < passes.found + passes.count; each++) {
        if (has_cause(told, each->causes) ||
            !ARENA_ADD(arena, told->causes, told->cause_count, *each->causes) ||
            finding_on(told, each->findings->meter)) {
            continue;
        }
        leak_finding finding = *each->findings;
        for (size_t i = 0; i < finding.site_count; i++) {
            size_t *cause = &finding.sites[i].cause;
            *cause = *cause == NO_CAUSE ? NO_CAUSE : told->cause_count - 1;
        }
        ARENA_ADD(arena, told->findings, told->finding_count, finding);
    }
}
