#include "session/look.h"

#include "base/limits.h"
#include "session/graphs.h"
#include "session/passes.h"
#include "session/same_holder.h"
#include "session/shortage.h"
#include "session/unsettled.h"
#include "session/watch_findings.h"

void assess_meters(outcome *outcome) {
    session *session = &outcome->session;
    for (meter_state *each = session->meters; each < meters_end(session); each++) {
        if (meter_is_judged(each)) {
            meter_state_assess(each, session, flagged_pace(outcome, each->meter));
        }
    }
}

/* Asking may take a walk through all objects, so a loop that goes on anyway seldom does. */
static int64_t longest_filling_container(const session *session, const driver_knowledge *driver) {
    const meter_state *heap = heap_state_of(session);
    bool matters = driver->filling_container && !(heap && heap->history.same_holder.is_found) &&
                   (worst_status(session) < UNDECIDED ||
                    plan_is_milestone(&session->plan, judged_iterations(session)));
    return matters ? driver->filling_container(session) : 0;
}

static inspection_need need_of(const measurement *measurement, const meter_state *heap) {
    const session *session = &measurement->outcome.session;
    if (measurement->watching) {
        return watching_inspection_need(measurement, heap);
    }
    bool is_filling = longest_filling_container(session, &measurement->driver);
    return inspection_need_at(is_filling ? UNDECIDED : worst_status(session),
                              heap->assessment.status, &heap->history, &session->plan,
                              session->iterations);
}

/* A lost block may be all that the host has of a buffer on a device, or of a mapping. Their own
 * meters have had no time for a verdict. */
static void add_findings_beside_unfreeable(outcome *outcome) {
    for (meter_state *each = NULL; (each = next_suspect(&outcome->session, each));) {
        if (each->assessment.status == UNDECIDED) {
            assess_suspect(&each->assessment, &each->history, true);
            outcome_add_finding(outcome, each);
        }
    }
}

/* One that is spent is flagged at its next step, unless the loop has to go on. */
static void explain_graph_ahead(outcome *outcome, meter_state *heap,
                                const driver_knowledge *driver) {
    const structure *structure = &heap->history.structure;
    const plan *plan = &outcome->session.plan;
    if (structure->has_growing_graph && (!structure->has_spent_graph || plan->fixed_length) &&
        !outcome->graph.findings && assess_graph(&heap->assessment, &heap->history, plan)) {
        outcome_add_finding(outcome, heap);
        add_findings_beside_unfreeable(outcome);
        outcome_explain(outcome, driver);
        graph_set_aside(outcome);
    }
}

static void note_unproven_growth(outcome *outcome, const meter_state *heap) {
    double total = recent_growth(&heap->history.evidence.net, FIELD_SIZE);
    if (total > (1 + RATE_NOISE) * heap->assessment.attribution.growth[FIELD_SIZE]) {
        text_add(&outcome->explanation, "the whole heap grows by ");
        text_add_quantity(&outcome->explanation, total, true);
        text_add(&outcome->explanation,
                 " per iteration. It is too early to say whether the rest is a "
                 "leak or a buffer that is filling");
    }
}

static void act_on_assessment(outcome *outcome, meter_state *state) {
    meter_state_suspect(state, &outcome->session, state->assessment.suspicion);
    if (state->assessment.status == FLAGGED && !outcome->reason) {
        outcome_decide(outcome, state->assessment.reason);
    }
    if (state->assessment.status == FLAGGED) {
        outcome_add_finding(outcome, state);
    }
}

static void decide(outcome *outcome, bool is_over) {
    const session *session = &outcome->session;
    const meter_state *worst = worst_state_of(session);
    outcome->growing = worst->assessment.status >= ALLOWED ? worst : NULL;
    outcome_decide(outcome,
                   outcome->findings
                       ? findings_reason(outcome->findings)
                       : decide_on_look(worst->assessment.status, session->filling_container > 0,
                                        &session->plan, session->iterations, is_over));
}

void decide_so_far(outcome *outcome) { decide(outcome, true); }

void decide_beyond_meters(outcome *outcome) {
    reason reason = decide_on_watch(outcome->reason, passes_have_leak(), shortage_stands());
    if (outcome->timeline && reason != outcome->reason) {
        outcome_decide(outcome, reason);
    }
}

static void conclude_loop(outcome *outcome, const driver_knowledge *driver) {
    session *session = &outcome->session;
    const meter_state *heap = heap_state_of(session);
    for (meter_state *each = session->meters; each < meters_end(session); each++) {
        if (each->assessment.status > BOUNDED && is_table_of_others(each, session)) {
            each->assessment = (assessment){.status = FLAT};
        }
    }
    unsettled_look_behind_known_leak(outcome);
    for (meter_state *each = session->meters; each < meters_end(session); each++) {
        if (meter_is_judged(each)) {
            act_on_assessment(outcome, each);
        }
    }
    if (heap && heap->assessment.is_unfreeable) {
        add_findings_beside_unfreeable(outcome);
        note_unproven_growth(outcome, heap);
    }
    if (!outcome->reason) {
        bool is_over = plan_is_over(&session->plan, session->iterations);
        session->filling_container = longest_filling_container(session, driver);
        if (is_over || !session->plan.fixed_length) {
            graph_bring_back(outcome);
        }
        if (outcome->findings || !same_holder_needs_samples(session)) {
            decide(outcome, is_over);
        }
    }
}

void look(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    meter_state *heap = heap_state_of(&outcome->session);
    if (measurement->watching) {
        watch_review(measurement);
    }
    assess_meters(outcome);
    if (measurement->watching && watching_awaits_collection(measurement)) {
        return;
    }
    if (!measurement->watching && same_holder_seek(outcome, &measurement->driver)) {
        return;
    }
    inspection_need need = heap ? need_of(measurement, heap) : INSPECTION_NOT_DUE;
    int64_t resident = need ? (int64_t)memory_resident() : 0;
    if (need && inspect(heap, &outcome->session, measurement->driver.list_facts, need)) {
        if (!measurement->watching) {
            explain_graph_ahead(outcome, heap, &measurement->driver);
        }
        assess_meters(outcome);
    }
    if (measurement->watching) {
        watch_update_findings(measurement);
    } else {
        conclude_loop(outcome, &measurement->driver);
    }
    if (need) {
        int64_t gain = (int64_t)memory_resident() - resident;
        outcome->session.resident_from_searches += gain > 0 ? gain : 0;
    }
}

void check_caps(outcome *outcome) {
    session *session = &outcome->session;
    for (meter_state *each = session->meters; each < meters_end(session); each++) {
        if (each->history.capped) {
            meter_state_assess(each, session, 0);
            act_on_assessment(outcome, each);
        }
    }
    if (outcome->findings) {
        unsettled_list(session, &outcome->unsettled);
    }
}

static void flag_peak(outcome *outcome, const meter_state *state) {
    assessment assessment;
    assess_peak(&assessment, state->judged_peak);
    outcome_decide(outcome, assessment.reason);
    findings_add(&outcome->findings, state->meter, &state->history, &assessment, &outcome->arena);
    finding *added = finding_for(outcome->findings, state->meter);
    for (size_t i = 0; added && i < PEAK_SHARES && state->at_peak[i].stack; i++) {
        finding_add_site(
            added,
            (blamed_site){{(double)state->at_peak[i].size}, .stack = state->at_peak[i].stack},
            &outcome->arena);
    }
}

void check_peaks(outcome *outcome) {
    const session *session = &outcome->session;
    leakloop_verdict verdict = outcome_verdict(outcome);
    bool grows = verdict == LEAKLOOP_LEAK;
    for (size_t i = 0; verdict != LEAKLOOP_ERROR && i < session->meter_count; i++) {
        meter_state *each = &session->meters[i];
        int64_t needed = each->judged_peak - (grows && each->level > 0 ? each->level : 0);
        bool is_over = session->plan.peak_limit && needed > (int64_t)session->plan.peak_limit;
        each->is_over_peak_limit = is_over && grows;
        if (is_over && !grows) {
            flag_peak(outcome, each);
        }
    }
}

void report_graph(outcome *outcome, const char *words) {
    const session *session = &outcome->session;
    meter_state *heap = heap_state_of(session);
    reason reason =
        assess_reported_graph(heap ? &heap->assessment : &(assessment){0},
                              heap ? &heap->history : NULL, &session->plan, session->suppressions);
    text *explanation = outcome_decide(outcome, reason);
    if (verdict_for(reason) == LEAKLOOP_LEAK) {
        text_add_printable(explanation, words);
    }
    if (verdict_for(reason) == LEAKLOOP_LEAK && heap) {
        outcome_add_finding(outcome, heap);
    }
}
