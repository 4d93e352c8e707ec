#include "session/outcome.h"

#include "explain/reserves.h"
#include "session/explanations.h"

text *outcome_decide(outcome *outcome, reason reason) {
    outcome->reason = reason;
    text_release(&outcome->explanation);
    explanation_add(&outcome->explanation, outcome);
    return &outcome->explanation;
}

bool outcome_is_excused(const outcome *outcome) {
    const exemptions *exemptions = &outcome->exemptions;
    switch (outcome_verdict(outcome)) {
    case LEAKLOOP_LEAK:
        return !outcome->expects_leak && exemptions->known_signatures;
    case LEAKLOOP_INCONCLUSIVE:
        return exemptions->allows_inconclusive;
    default:
        return false;
    }
}

text *outcome_fail(outcome *outcome, reason reason) {
    outcome->findings = NULL;
    outcome->causes = NULL;
    return outcome_decide(outcome, reason);
}

suppressed_growth suppressed_by(const suppression *pattern, const meter_state *state,
                                const session *session) {
    suppressed_growth growth = {{0, 0}, 0};
    for (const stack_series *each = state->history.stacks; each; each = each->next) {
        if (((const followed_stack *)each)->suppressed_by == pattern &&
            session->iterations > each->held_since) {
            amount held = tally_read(&((const stack *)each->stack)->suppressed);
            growth.total = amount_plus(growth.total, held);
            growth.per_iteration +=
                (double)held.size / (double)(session->iterations - each->held_since);
        }
    }
    return growth;
}

void outcome_add_finding(outcome *outcome, const meter_state *state) {
    if (!findings_add(&outcome->findings, state->meter, &state->history, &state->assessment,
                      &outcome->arena)) {
        text_add(&outcome->explanation, "the finding is missing: " NO_MEMORY_FOR_RECORDS);
    }
}

bool is_table_of_others(const meter_state *state, const session *session) {
    double items = 0;
    for (size_t i = 0; state->meter->is_of_reserves && i < session->meter_count; i++) {
        const struct meter_state *other = &session->meters[i];
        status status = is_suspect(&other->history) ? UNDECIDED : other->assessment.status;
        items += other != state ? items_gained(&other->history, status) : 0;
    }
    return is_only_their_table(&state->history, items);
}

/* A drift may be a little above nothing, once it is known that none of that is lost. */
static bool is_under_suspicion(const meter_state *state, const session *session) {
    const policy *policy = policy_of(&session->plan);
    bool is_young = !policy->goes_by_drift || judged_iterations(session) < policy->first_pass;
    return meter_is_judged(state) &&
           ((policy->goes_by_drift && state->assessment.status >= UNDECIDED) ||
            (is_young && is_suspect(&state->history) && !is_table_of_others(state, session)));
}

meter_state *next_suspect(const session *session, const meter_state *previous) {
    for (size_t i = previous ? (size_t)(previous - session->meters) + 1 : 0;
         i < session->meter_count; i++) {
        if (is_under_suspicion(&session->meters[i], session)) {
            return &session->meters[i];
        }
    }
    return NULL;
}

void outcome_list_suspects(outcome *outcome, bool with_sites, arena *arena) {
    const session *session = &outcome->session;
    outcome->suspects = NULL;
    for (const meter_state *each = NULL; (each = next_suspect(session, each));) {
        assessment assessment;
        if (policy_of(&session->plan)->goes_by_drift && with_sites &&
            each->assessment.status >= UNDECIDED) {
            assess(&assessment, &each->history, &session->plan, session->iterations, 0);
            assessment.reason = REASON_GROWING;
        } else {
            assess_suspect(&assessment, &each->history, with_sites);
        }
        findings_add(&outcome->suspects, each->meter, &each->history, &assessment, arena);
    }
}

void outcome_list_targets(outcome *outcome) {
    for (finding *each = outcome_growth(outcome); each; each = each->next) {
        finding_list_targets(each, &outcome->arena);
    }
}

void outcome_find_causes(outcome *outcome) {
    const finding *with_sites = outcome_growth(outcome);
    while (with_sites && with_sites->site_count == 0) {
        with_sites = with_sites->next;
    }
    if (with_sites) {
        overlook_everywhere(&outcome->session, true);
    }
    for (finding *each = outcome_growth(outcome); each; each = each->next) {
        reserves_explain(each, &outcome->arena);
        finding_name_sites(each, &outcome->arena);
    }
    outcome->causes = causes_find(outcome_growth(outcome), &outcome->arena);
    for (cause *each = outcome->causes; each; each = each->next) {
        each->seen_at = outcome->session.iterations;
    }
    if (with_sites) {
        overlook_everywhere(&outcome->session, false);
    }
}

/* Descriptors have no stacks, but the objects that keep them open have, however little of the heap
 * they take. Returns whether it has added a finding of the heap for that. */
static bool borrow_heap_sites(outcome *outcome) {
    const meter_state *heap = state_of(&outcome->session, &heap_meter);
    assessment assessment = {.reason = REASON_GROWING};
    if (!heap || !finding_for(outcome->findings, &fds_meter) ||
        finding_for(outcome->findings, &heap_meter)) {
        return false;
    }
    attribute_gains(&assessment.attribution, &heap->history);
    return findings_add(&outcome->findings, heap->meter, &heap->history, &assessment,
                        &outcome->arena);
}

void outcome_explain(outcome *outcome, const driver_knowledge *driver) {
    bool has_borrowed = borrow_heap_sites(outcome);
    overlook_everywhere(&outcome->session, true);
    if (driver->find_holders) {
        driver->find_holders();
    }
    outcome_list_targets(outcome);
    holders_find(outcome->findings, false, &outcome->arena);
    if (has_borrowed) {
        findings_give_descriptors_sites(&outcome->findings, &outcome->arena);
    }
    overlook_everywhere(&outcome->session, false);
    outcome_find_causes(outcome);
}

meter_state *state_of(const session *session, const meter *meter) {
    for (size_t i = 0; i < session->meter_count; i++) {
        if (session->meters[i].meter == meter &&
            session->meters[i].availability == METER_MEASURING) {
            return &session->meters[i];
        }
    }
    return NULL;
}

meter_state *worst_state_of(const session *session) {
    meter_state *worst = NULL;
    for (meter_state *each = session->meters; each < session->meters + session->meter_count;
         each++) {
        if (meter_is_judged(each) &&
            (!worst || each->assessment.status > worst->assessment.status)) {
            worst = each;
        }
    }
    return worst;
}
