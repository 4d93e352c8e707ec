#include "session/outcome.h"

#include "explain/reserves.h"
#include "model/verdict_names.h"
#include "session/graphs.h"
#include "session/unsettled.h"
#include "verdict/watch_policy.h"

#include <inttypes.h>

text *outcome_decide(outcome *outcome, decision decision) {
    outcome->decision = decision;
    text_release(&outcome->explanation);
    return &outcome->explanation;
}

bool outcome_is_excused(const outcome *outcome) {
    const exemptions *exemptions = &outcome->exemptions;
    switch (outcome->decision.verdict) {
    case LEAKLOOP_LEAK:
        return !outcome->expects_leak && (exemptions->is_left_out || exemptions->known_signatures);
    case LEAKLOOP_INCONCLUSIVE:
        return exemptions->is_left_out || exemptions->allows_inconclusive;
    default:
        return false;
    }
}

text *outcome_fail(outcome *outcome, const char *reason) {
    outcome->findings = NULL;
    outcome->causes = NULL;
    return outcome_decide(outcome, (decision){LEAKLOOP_ERROR, reason});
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

static void add_finding(outcome *outcome, const meter_state *state) {
    if (!findings_add(&outcome->findings, state->meter, &state->history, &state->assessment,
                      &outcome->arena)) {
        text_add(&outcome->explanation, "the finding is missing: " NO_MEMORY_FOR_RECORDS);
    }
}

/* Does what the meter's assessment calls for. */
static void act_on_assessment(outcome *outcome, meter_state *state) {
    const assessment *assessment = &state->assessment;
    meter_state_suspect(state, &outcome->session, assessment->suspicion);
    if (assessment->status == FLAGGED && !outcome->decision.reason) {
        outcome_decide(outcome, (decision){LEAKLOOP_LEAK, assessment->reason});
    }
    if (assessment->status == FLAGGED) {
        add_finding(outcome, state);
    }
}

static bool is_table_of_others(const meter_state *state, const session *session) {
    double items = 0;
    for (size_t i = 0; state->meter->is_of_reserves && i < session->meter_count; i++) {
        const struct meter_state *other = &session->meters[i];
        status status = is_suspect(&other->history) ? UNDECIDED : other->assessment.status;
        items += other != state ? items_gained(&other->history, status) : 0;
    }
    return is_only_their_table(&state->history, items);
}

/* A watched program may grow a little, once it is known that none of that is lost. */
static bool is_under_suspicion(const meter_state *state, const session *session) {
    bool is_young = !session->plan.is_watch || judged_iterations(session) < FIRST_INSPECTION;
    return meter_is_judged(state) &&
           ((session->plan.is_watch && state->assessment.status >= UNDECIDED) ||
            (is_young && is_suspect(&state->history) && !is_table_of_others(state, session)));
}

/* The first after `previous`, which is NULL to begin with. */
static meter_state *next_suspect(const session *session, const meter_state *previous) {
    for (size_t i = previous ? (size_t)(previous - session->meters) + 1 : 0;
         i < session->meter_count; i++) {
        if (is_under_suspicion(&session->meters[i], session)) {
            return &session->meters[i];
        }
    }
    return NULL;
}

bool outcome_has_suspects(const outcome *outcome) { return next_suspect(&outcome->session, NULL); }

void outcome_list_suspects(outcome *outcome, bool with_sites, arena *arena) {
    outcome->suspects = NULL;
    for (const meter_state *each = NULL; (each = next_suspect(&outcome->session, each));) {
        assessment assessment;
        if (outcome->session.plan.is_watch && with_sites && each->assessment.status >= UNDECIDED) {
            assess_watched(&assessment, &each->history, &outcome->session.plan, false);
            assessment.reason = "growing";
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
    if (with_sites) {
        overlook_everywhere(&outcome->session, false);
    }
}

void outcome_explain(outcome *outcome, const driver_knowledge *driver) {
    overlook_everywhere(&outcome->session, true);
    if (driver->find_holders) {
        driver->find_holders();
    }
    outcome_list_targets(outcome);
    holders_find(outcome->findings, false, &outcome->arena);
    overlook_everywhere(&outcome->session, false);
    outcome_find_causes(outcome);
}

void outcome_flag_graph(outcome *outcome, const char *words) {
    const session *session = &outcome->session;
    meter_state *heap = heap_state_of(session);
    double growth = 0;
    if (heap) {
        assess_suspect(&heap->assessment, &heap->history, true);
        heap->assessment.reason = "graph";
        growth = heap->assessment.attribution.growth[FIELD_SIZE];
    }
    bool is_suppressed = session->suppressions && heap && heap->assessment.attribution.count == 0;
    if (is_suppressed ||
        (session->plan.allowed_growth > 0 && growth <= session->plan.allowed_growth)) {
        if (heap) {
            heap->assessment.is_excused = !is_suppressed;
        }
        outcome_decide(outcome, (decision){LEAKLOOP_CLEAN, "allowed"});
        return;
    }
    text_add_printable(outcome_decide(outcome, (decision){LEAKLOOP_LEAK, "graph"}), words);
    if (heap) {
        add_finding(outcome, heap);
    }
}

/* Returns whether it has added any words. */
static bool explain_doubt(text *words, const meter_state *worst) {
    if (worst->history.structure.doubt) {
        text_format(words,
                    "the heap gains blocks, and there is no telling whether they are lost: %s",
                    worst->history.structure.doubt);
    }
    return worst->history.structure.doubt != NULL;
}

void outcome_decide_so_far(outcome *outcome) {
    const session *session = &outcome->session;
    if (outcome->findings) {
        outcome_decide(outcome, (decision){LEAKLOOP_LEAK, outcome->findings->reason});
        return;
    }
    const meter_state *worst = worst_state_of(session);
    decision decision = decide_on_watch(worst->assessment.status, judged_iterations(session));
    text *words = outcome_decide(outcome, decision);
    outcome->growing = worst->assessment.status >= ALLOWED ? worst : NULL;
    if (worst->assessment.status >= UNDECIDED && explain_doubt(words, worst)) {
        return;
    }
    if (worst->assessment.status >= UNDECIDED) {
        text_add_printable(words, worst->meter->name);
        text_add(words, " is growing, but has not done so for long enough, or steadily enough, to "
                        "call it a leak. Run more steps or epochs");
    } else if (decision.verdict == LEAKLOOP_INCONCLUSIVE) {
        text_format(words, "the run is too short to tell. Run at least %d steps",
                    4 * FIRST_INSPECTION);
    }
}

void outcome_trace_suspects(outcome *outcome) {
    for (meter_state *each = NULL; (each = next_suspect(&outcome->session, each));) {
        meter_state_suspect(each, &outcome->session, SUSPICION_GROWTH);
    }
}

static void flag_peak(outcome *outcome, const meter_state *state) {
    outcome_decide(outcome, (decision){LEAKLOOP_LEAK, PEAK_REASON});
    assessment assessment = {FLAGGED, .reason = PEAK_REASON,
                             .attribution.growth = {(double)state->judged_peak}};
    findings_add(&outcome->findings, state->meter, &state->history, &assessment, &outcome->arena);
    finding *added = outcome->findings;
    while (added && added->meter != state->meter) {
        added = added->next;
    }
    for (size_t i = 0; added && i < PEAK_SHARES && state->at_peak[i].stack; i++) {
        finding_add_site(
            added,
            (blamed_site){{(double)state->at_peak[i].size}, .stack = state->at_peak[i].stack},
            &outcome->arena);
    }
}

void outcome_check_peaks(outcome *outcome) {
    const session *session = &outcome->session;
    bool grows = outcome->decision.verdict == LEAKLOOP_LEAK;
    for (size_t i = 0; outcome->decision.verdict != LEAKLOOP_ERROR && i < session->meter_count;
         i++) {
        const meter_state *each = &session->meters[i];
        int64_t needed = each->judged_peak - (grows && each->level > 0 ? each->level : 0);
        bool is_over = session->plan.peak_limit && needed > (int64_t)session->plan.peak_limit;
        if (is_over && grows) {
            text_add_printable(&outcome->unsettled, each->meter->name);
            text_add(&outcome->unsettled, OVER_PEAK_LIMIT "\n");
        } else if (is_over) {
            flag_peak(outcome, each);
        }
    }
}

void outcome_check_caps(outcome *outcome) {
    session *session = &outcome->session;
    for (meter_state *each = session->meters; each < session->meters + session->meter_count;
         each++) {
        if (each->history.capped) {
            meter_state_assess(each, session);
            act_on_assessment(outcome, each);
        }
    }
    if (outcome->findings) {
        unsettled_list(session, &outcome->unsettled);
    }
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

/* Asking may take a walk through all objects, so a loop that goes on anyway seldom does. */
static int64_t longest_filling_container(const session *session, const driver_knowledge *driver) {
    bool matters = worst_state_of(session)->assessment.status < UNDECIDED ||
                   plan_is_milestone(&session->plan, judged_iterations(session));
    return driver->filling_container && matters ? driver->filling_container(session) : 0;
}

/* A lost block may be all that the host has of a buffer on a device, or of a mapping. Their own
 * meters have had no time for a verdict. */
static void add_findings_beside_unfreeable(outcome *outcome) {
    for (meter_state *each = NULL; (each = next_suspect(&outcome->session, each));) {
        if (each->assessment.status == UNDECIDED) {
            assess_suspect(&each->assessment, &each->history, true);
            add_finding(outcome, each);
        }
    }
}

/* One that is spent is flagged at its next step, unless the loop has to go on. */
static void explain_graph_ahead(outcome *outcome, meter_state *heap,
                                const driver_knowledge *driver) {
    const structure *structure = &heap->history.structure;
    const plan *plan = &outcome->session.plan;
    assessment usual = heap->assessment;
    if (structure->has_growing_graph && (!structure->has_spent_graph || plan->fixed_length) &&
        !outcome->graph.findings && assess_graph(&heap->assessment, &heap->history, plan)) {
        add_finding(outcome, heap);
        add_findings_beside_unfreeable(outcome);
        outcome_explain(outcome, driver);
        graph_set_aside(outcome);
    }
    heap->assessment = usual;
}

static void inspect_if_due(outcome *outcome, meter_state *heap, const driver_knowledge *driver) {
    session *session = &outcome->session;
    status worst = longest_filling_container(session, driver)
                       ? UNDECIDED
                       : worst_state_of(session)->assessment.status;
    inspection_need need = inspection_need_at(worst, heap->assessment.status, &heap->history,
                                              &session->plan, session->iterations);
    if (need != INSPECTION_NOT_DUE && inspect(heap, session, driver->list_facts, need)) {
        explain_graph_ahead(outcome, heap, driver);
        meter_state_assess(heap, session);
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

static bool has_news(const outcome *outcome) {
    bool is_new = false;
    text signature = {0};
    for (const char *line = text_string(&outcome->unsettled); *line; line += signature.length + 1) {
        signature.length = 0;
        text_add_bytes(&signature, line, strcspn(line, "\n"));
        is_new |= !exemptions_know_signature(&outcome->exemptions, text_string(&signature));
    }
    text_release(&signature);
    return is_new;
}

/* A known leak ends the loop only once all that is new beside it has been judged. */
static void look_behind_known_leak(outcome *outcome) {
    session *session = &outcome->session;
    text_release(&outcome->unsettled);
    if (worst_state_of(session)->assessment.status < FLAGGED) {
        return;
    }
    unsettled_list(session, &outcome->unsettled);
    if (!outcome->exemptions.known_signatures ||
        plan_is_over(&session->plan, session->iterations) || !has_news(outcome)) {
        return;
    }
    for (size_t i = 0; i < session->meter_count; i++) {
        assessment *assessment = &session->meters[i].assessment;
        if (assessment->status == FLAGGED) {
            *assessment = (struct assessment){.status = UNDECIDED, .suspicion = SUSPICION_GROWTH};
        }
    }
}

void outcome_look(outcome *outcome, const driver_knowledge *driver) {
    session *session = &outcome->session;
    meter_state *heap = heap_state_of(session), *end = session->meters + session->meter_count;
    for (meter_state *each = session->meters; each < end; each++) {
        if (meter_is_judged(each)) {
            meter_state_assess(each, session);
        }
    }
    if (heap) {
        inspect_if_due(outcome, heap, driver);
    }
    for (meter_state *each = session->meters; each < end; each++) {
        if (each->assessment.status > BOUNDED && is_table_of_others(each, session)) {
            each->assessment = (assessment){.status = FLAT};
        }
    }
    look_behind_known_leak(outcome);
    for (meter_state *each = session->meters; each < end; each++) {
        if (meter_is_judged(each)) {
            act_on_assessment(outcome, each);
        }
    }
    const meter_state *worst_state = worst_state_of(session);
    status worst = worst_state->assessment.status;
    int64_t filling_container = longest_filling_container(session, driver);
    if (heap && heap->assessment.is_unfreeable) {
        add_findings_beside_unfreeable(outcome);
        note_unproven_growth(outcome, heap);
    }
    outcome->growing = worst >= ALLOWED ? worst_state : NULL;
    if (worst == FLAGGED) {
        return;
    }
    bool may_end = !session->plan.fixed_length || plan_is_over(&session->plan, session->iterations);
    if (may_end && graph_bring_back(outcome)) {
        outcome_decide(outcome, (decision){LEAKLOOP_LEAK, outcome->findings->reason});
        return;
    }
    decision decision =
        decide_on_look(worst, filling_container > 0, &session->plan, session->iterations);
    text *words = outcome_decide(outcome, decision);
    if (decision.reason && worst == UNDECIDED && explain_doubt(words, worst_state)) {
        return;
    }
    if (decision.reason && worst == UNDECIDED) {
        text_add_printable(words, worst_state->meter->name);
        text_format(words,
                    " is still growing, but not steadily enough to call it a leak. Look further "
                    "with %s",
                    session->plan.fixed_length ? "more iterations" : "a wider horizon");
    } else if (decision.reason && filling_container > 0) {
        text_format(words,
                    "a list, dict, set or deque has grown all along, to %" PRId64
                    " items, mostly in room "
                    "that it had already. Look further with a wider horizon",
                    filling_container);
    }
}
