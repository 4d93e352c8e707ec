#include "session/watch_findings.h"

#include "session/graphs.h"
#include "session/look.h"

/* What holders have shown is asked again once the run is this many times as long. */
enum { STALE_AFTER = 4 };

/* That of a wasted graph is final, so its stacks are judged no more. */
static void forget_findings(watch_findings *state, outcome *outcome, bool is_gone) {
    meter_history *heap = state->is_of_graph ? &heap_state_of(&outcome->session)->history : NULL;
    if (heap && heap->structure.graph_is_wasted && !outcome->graph.findings &&
        (is_gone || !heap->structure.has_growing_graph)) {
        for (stack_series *each = heap->stacks; each; each = each->next) {
            each->is_final |= findings_blame(outcome->findings, each->stack);
            each->is_left_out |= each->is_final;
        }
        graph_set_aside(outcome);
    }
    state->is_of_graph = false;
    outcome->findings = NULL;
    outcome->causes = NULL;
    arena_release(&outcome->arena);
}

static int64_t leading_size(const outcome *outcome) {
    const finding *first = outcome->findings;
    return first->site_count
               ? tally_read(&first->sites->stack->counted).size
               : first->history->climbs[FIELD_SIZE].top - first->history->climbs[FIELD_SIZE].base;
}

static bool is_released(const watch_findings *state, const outcome *outcome) {
    return 2 * leading_size(outcome) < state->leading_size;
}

/* The search is slow, so it is made again only as the run grows, or for another meter. */
bool watch_is_explanation_due(const measurement *measurement) {
    const watch_findings *state = &measurement->watching->findings;
    const outcome *outcome = &measurement->outcome;
    static const double FASTER = 1.5;
    const session *session = &outcome->session;
    const finding *first = open_findings(outcome);
    if (!first || judged_iterations(session) >= STALE_AFTER * state->explained_at) {
        return true;
    }
    for (const meter_state *each = session->meters; each < meters_end(session); each++) {
        const attribution *blamed = &each->assessment.attribution;
        /* A site may have had its stacks taken only since then. */
        bool has_news = *blamed->growth > FASTER * state->explained_growth ||
                        (first->site_count == 0 && blamed->count > 0);
        if (meter_is_judged(each) && each->assessment.status == FLAGGED &&
            (each->meter == first->meter ? has_news
                                         : !finding_for(outcome->findings, each->meter))) {
            return true;
        }
    }
    return false;
}

/* Now, since the program's variables may be gone when it ends. */
static void explain(watch_findings *state, measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    const session *session = &outcome->session;
    forget_findings(state, outcome, open_findings(outcome) && is_released(state, outcome));
    for (const meter_state *each = session->meters; each < meters_end(session); each++) {
        if (meter_is_judged(each) && each->assessment.status == FLAGGED) {
            findings_add(&outcome->findings, each->meter, &each->history, &each->assessment,
                         &outcome->arena);
        }
    }
    if (outcome->findings) {
        outcome_explain(outcome, &measurement->driver);
    }
    const meter_state *heap = heap_state_of(session);
    for (const stack_series *each = heap ? heap->history.stacks : NULL; each; each = each->next) {
        state->is_of_graph |= heap->history.structure.has_growing_graph && each->is_unfreeable &&
                              findings_blame(outcome->findings, each->stack);
    }
    graph_bring_back(outcome);
}

static size_t cause_count(const outcome *outcome) {
    size_t count = 0;
    for (const cause *each = outcome->causes; each; each = each->next) {
        count++;
    }
    return count;
}

/* Returns whether the holders have shown that any more stacks fill a container that is evicted
 * from. */
static bool note_evictions(outcome *outcome) {
    bool is_news = false;
    for (const finding *each = open_findings(outcome); each; each = each->next) {
        for (size_t i = 0; i < each->site_count && !each->history->capped; i++) {
            const blamed_site *site = &each->sites[i];
            for (stack_series *of_stack =
                     site->cause && site->cause->location.evicts ? each->history->stacks : NULL;
                 of_stack; of_stack = of_stack->next) {
                is_news |= of_stack->stack == site->stack && !of_stack->is_evicted;
                of_stack->is_evicted |= of_stack->stack == site->stack;
            }
        }
    }
    return is_news;
}

/* What a module's calls gather may be features for a training that has yet to begin. */
static bool is_time_to_say(const outcome *outcome) {
    const finding *first = outcome->findings;
    return !outcome->timeline->is_tentative || first->reason == REASON_LOST ||
           climb_nears(&first->history->climbs[FIELD_SIZE], first->history->cap.size);
}

static void flag(watch_findings *state, measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    uint64_t samples = judged_iterations(&outcome->session);
    if (watch_is_explanation_due(measurement)) {
        size_t causes_before = cause_count(outcome);
        explain(state, measurement);
        if (note_evictions(outcome)) {
            state->evictions_found_at = samples;
            assess_meters(outcome);
            explain(state, measurement);
        }
        if (!open_findings(outcome)) {
            return; /* If there was no memory, the next look tries again. */
        }
        state->explained_at = samples;
        state->explained_growth = outcome->findings->growth[FIELD_SIZE];
        if (!measurement->watching->timeline.flagged_at) {
            measurement->watching->timeline.flagged_at = outcome->session.iterations;
        }
        measurement_store(measurement);
        state->is_unsaid |= cause_count(outcome) > causes_before;
    }
    if (state->is_unsaid && is_time_to_say(outcome)) {
        state->is_unsaid = false;
        terminal_report_leak(outcome);
    }
    state->leading_size = leading_size(outcome);
}

static void retract(watch_findings *state, measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    bool is_final = state->is_of_graph && !outcome->graph.findings &&
                    heap_state_of(&outcome->session)->history.structure.graph_is_wasted;
    if (!is_final) {
        const char *why =
            remarks_note_retraction(outcome, state->is_of_graph || is_released(state, outcome));
        if (!state->is_unsaid) {
            terminal_report_retraction(outcome, why);
        }
    }
    state->is_unsaid = false;
    forget_findings(state, outcome, true);
    state->explained_at = 0;
    if (!graph_bring_back(outcome)) {
        measurement->watching->timeline.flagged_at = 0;
    }
    measurement_store(measurement);
}

/* Another holder may be keeping what the container has let go since. */
static void forget_stale_evictions(watch_findings *state, const session *session) {
    if (!state->evictions_found_at ||
        judged_iterations(session) < STALE_AFTER * state->evictions_found_at) {
        return;
    }
    state->evictions_found_at = 0;
    for (meter_state *meter = session->meters; meter < meters_end(session); meter++) {
        for (stack_series *each = meter->history.stacks; each; each = each->next) {
            each->is_evicted = false;
        }
    }
}

void watch_review(measurement *measurement) {
    watch_findings *state = &measurement->watching->findings;
    outcome *outcome = &measurement->outcome;
    forget_stale_evictions(state, &outcome->session);
    if (state->is_of_graph &&
        !heap_state_of(&outcome->session)->history.structure.has_growing_graph &&
        outcome->findings->reason == REASON_GRAPH) {
        retract(state, measurement);
    }
}

void watch_update_findings(measurement *measurement) {
    watching *watching = measurement->watching;
    watch_findings *state = &watching->findings;
    outcome *outcome = &measurement->outcome;
    uint64_t samples = judged_iterations(&outcome->session);
    watching->search = NULL;
    if (worst_status(&outcome->session) == FLAGGED) {
        flag(state, measurement);
    }
    watching->status = worst_status(&outcome->session);
    state->last_flagged_at = watching->status == FLAGGED ? samples : state->last_flagged_at;
    /* Growth that only wavers would have itself explained again and again. */
    bool is_over = watching->status < UNDECIDED && samples >= state->last_flagged_at / 4 * 5;
    if (open_findings(outcome) && watching->status < FLAGGED &&
        (is_over || is_released(state, outcome))) {
        retract(state, measurement);
    }
}

static const char *key_of(const cause *cause) { return cause->holder ? cause->holder->key : ""; }

static bool has_same_causes(const cause *a, const cause *b) {
    while (a && b && same_string(key_of(a), key_of(b)) &&
           (!a->location.at.module || frames_are_one_place(&a->location.at, &b->location.at))) {
        a = a->next;
        b = b->next;
    }
    return !a && !b;
}

/* For the lengths and rates of the end. The program may have dropped or moved a holder by now, so
 * the earlier causes stay unless the same are found, or their growth has ended. */
static void explain_at_end(watch_findings *state, measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    finding *findings = outcome->findings;
    cause *causes = outcome->causes;
    arena other = outcome->arena;
    bool has_ended = state_of(&outcome->session, findings->meter)->assessment.status < FLAGGED;
    outcome->arena = (arena){0};
    state->is_of_graph = false;
    explain(state, measurement);
    if (!outcome->findings || (!has_ended && !has_same_causes(causes, outcome->causes))) {
        arena fresh = outcome->arena;
        outcome->arena = other;
        outcome->findings = findings;
        outcome->causes = causes;
        other = fresh;
    }
    arena_release(&other);
}

void watch_close_findings(measurement *measurement) {
    watch_findings *state = &measurement->watching->findings;
    outcome *outcome = &measurement->outcome;
    if (open_findings(outcome) && worst_status(&outcome->session) < FLAGGED) {
        retract(state, measurement);
    } else if (open_findings(outcome) && !outcome->graph.findings && !is_released(state, outcome) &&
               !outcome->timeline->worker_of &&
               state->explained_at < judged_iterations(&outcome->session)) {
        explain_at_end(state, measurement);
    }
}
