#include "session/watch_findings.h"

#include "session/graphs.h"
#include "verdict/watch_policy.h"

/* What holders have shown is asked again once the run is this many times as long. */
enum { STALE_AFTER = 4 };

finding *watch_open_findings(const outcome *outcome) {
    return outcome->findings != outcome->graph.findings ? outcome->findings : NULL;
}

void watch_assess(outcome *outcome) {
    session *session = &outcome->session;
    for (meter_state *each = session->meters; each < meters_end(session); each++) {
        if (meter_is_judged(each)) {
            assess_watched(&each->assessment, &each->history, &session->plan,
                           watch_open_findings(outcome));
        }
    }
}

/* That of a wasted graph is final, so its stacks are judged no more. */
static void forget_findings(watching *watching, outcome *outcome, bool is_gone) {
    meter_history *heap = watching->is_of_graph ? &heap_state_of(&outcome->session)->history : NULL;
    if (heap && heap->structure.graph_is_wasted && !outcome->graph.findings &&
        (is_gone || !heap->structure.has_growing_graph)) {
        for (stack_series *each = heap->stacks; each; each = each->next) {
            each->is_final = findings_blame(outcome->findings, each->stack);
            each->is_left_out |= each->is_final;
        }
        graph_set_aside(outcome);
    }
    watching->is_of_graph = false;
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

bool watch_is_released(const watching *watching, const outcome *outcome) {
    return 2 * leading_size(outcome) < watching->leading_size;
}

static bool has_finding(const outcome *outcome, const meter_state *state) {
    const finding *each = outcome->findings;
    while (each && each->meter != state->meter) {
        each = each->next;
    }
    return each;
}

/* The search is slow, so it is made again only as the run grows, or for another meter. */
bool watch_is_explanation_due(const watching *watching, const outcome *outcome, uint64_t samples) {
    static const double FASTER = 1.5;
    const session *session = &outcome->session;
    const finding *first = watch_open_findings(outcome);
    if (!first || samples >= STALE_AFTER * watching->explained_at) {
        return true;
    }
    for (const meter_state *each = session->meters; each < meters_end(session); each++) {
        const attribution *blamed = &each->assessment.attribution;
        /* A site may have had its stacks taken only since then. */
        bool has_news = *blamed->growth > FASTER * watching->explained_growth ||
                        (first->site_count == 0 && blamed->count > 0);
        if (meter_is_judged(each) && each->assessment.status == FLAGGED &&
            (each->meter == first->meter ? has_news : !has_finding(outcome, each))) {
            return true;
        }
    }
    return false;
}

/* Now, since the program's variables may be gone when it ends. */
static void explain(watching *watching, measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    const session *session = &outcome->session;
    forget_findings(watching, outcome,
                    watch_open_findings(outcome) && watch_is_released(watching, outcome));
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
        watching->is_of_graph |= heap->history.structure.has_growing_graph && each->is_unfreeable &&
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
    for (const finding *each = watch_open_findings(outcome); each; each = each->next) {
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

void watch_flag(watching *watching, measurement *measurement, uint64_t samples) {
    outcome *outcome = &measurement->outcome;
    if (watch_is_explanation_due(watching, outcome, samples)) {
        size_t causes_before = cause_count(outcome);
        explain(watching, measurement);
        if (note_evictions(outcome)) {
            watching->evictions_found_at = samples;
            watch_assess(outcome);
            explain(watching, measurement);
        }
        if (!watch_open_findings(outcome)) {
            return; /* If there was no memory, the next look tries again. */
        }
        watching->explained_at = samples;
        watching->explained_growth = outcome->findings->growth[FIELD_SIZE];
        if (!watching->timeline.flagged_at) {
            watching->timeline.flagged_at = outcome->session.iterations;
        }
        measurement_store(measurement);
        if (cause_count(outcome) > causes_before) {
            terminal_report_leak(outcome);
        }
    }
    watching->leading_size = leading_size(outcome);
}

void watch_retract(watching *watching, measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    bool is_final = watching->is_of_graph && !outcome->graph.findings &&
                    heap_state_of(&outcome->session)->history.structure.graph_is_wasted;
    if (!is_final) {
        terminal_report_retraction(
            outcome, remarks_note_retraction(outcome, watching->is_of_graph ||
                                                          watch_is_released(watching, outcome)));
    }
    forget_findings(watching, outcome, true);
    watching->explained_at = 0;
    if (!graph_bring_back(outcome)) {
        watching->timeline.flagged_at = 0;
    }
    measurement_store(measurement);
}

/* Another holder may be keeping what the container has let go since. */
static void forget_stale_evictions(watching *watching, const session *session, uint64_t samples) {
    if (!watching->evictions_found_at || samples < STALE_AFTER * watching->evictions_found_at) {
        return;
    }
    watching->evictions_found_at = 0;
    for (meter_state *state = session->meters; state < meters_end(session); state++) {
        for (stack_series *each = state->history.stacks; each; each = each->next) {
            each->is_evicted = false;
        }
    }
}

void watch_review(watching *watching, measurement *measurement, uint64_t samples) {
    outcome *outcome = &measurement->outcome;
    forget_stale_evictions(watching, &outcome->session, samples);
    if (watching->is_of_graph &&
        !heap_state_of(&outcome->session)->history.structure.has_growing_graph &&
        same_string(outcome->findings->reason, "graph")) {
        watch_retract(watching, measurement);
    }
}
