#include "session/metering.h"

#include "base/limits.h"
#include "explain/finding.h"
#include "explain/holders/snapshot.h"
#include "meters/faults.h"

/* By the process's earlier loops. The caps are the process's, and so shrink with these. */
static struct { uint64_t bytes, mappings, threads; } leaked;

static void note_leaked(const meter_state *state) {
    enum { BLOCK_HEADER = 16 };
    const climb *climbs = state->history.climbs;
    if (state->assessment.status < ALLOWED && !state->history.has_suppressed) {
        return;
    }
    uint64_t size = climbs[FIELD_SIZE].top > 0 ? (uint64_t)climbs[FIELD_SIZE].top : 0;
    uint64_t count = climbs[FIELD_COUNT].top > 0 ? (uint64_t)climbs[FIELD_COUNT].top : 0;
    bool is_memory =
        state->meter == &heap_meter || state->meter == &mmap_meter || state->meter->is_last_resort;
    leaked.bytes += is_memory ? size + BLOCK_HEADER * count : 0;
    leaked.mappings += state->meter == &mmap_meter ? count : 0;
    leaked.threads += state->meter == &threads_meter ? size : 0;
}

static void fail_meter(outcome *outcome, reason reason, const meter *meter, const char *verb,
                       const char *explanation) {
    text *error = outcome_fail(outcome, reason);
    text_add(error, "the meter ");
    text_add_quoted(error, meter->name);
    text_format(error, " %s: %s", verb, explanation);
}

/* A meter that has yet to confirm its device may turn out to measure nothing, and those of pages
 * see only what the others leave. */
static bool judges_anything(const session *session) {
    for (size_t i = 0; i < session->meter_count; i++) {
        const meter *meter = session->meters[i].meter;
        if (meter_is_judged(&session->meters[i]) && !meter->confirm && !meter->is_of_reserves &&
            !meter->is_last_resort) {
            return true;
        }
    }
    return false;
}

void metering_start(outcome *outcome, uint64_t cap) {
    session *session = &outcome->session;
    size_t count = meter_count();
    session->meters = arena_take(&session->arena, count * sizeof(meter_state));
    if (!session->meters) {
        text_add(outcome_fail(outcome, REASON_BLIND), NO_MEMORY_FOR_RECORDS);
        return;
    }
    meter_setup setup = {.plan = &session->plan,
                         .cap_is_default = !cap,
                         .leaked_mappings = leaked.mappings,
                         .leaked_threads = leaked.threads};
    setup.byte_cap = cap ? (int64_t)cap : default_byte_cap(leaked.bytes);
    while (session->meter_count < count && !outcome->reason) {
        meter_state *state = &session->meters[session->meter_count];
        meter_state_open(state, session, meter_at(session->meter_count++), setup);
        if (state->availability == METER_BLIND) {
            fail_meter(outcome, REASON_BLIND, state->meter, "is blind", state->explanation);
        }
    }
    if (!outcome->reason && !judges_anything(session)) {
        text_add(outcome_fail(outcome, REASON_BLIND),
                 "every meter of the host is left out, so nothing might be checked");
    }
    for (size_t i = 0; !outcome->reason && i < session->meter_count; i++) {
        if (policy_of(&session->plan)->traces_from_start) {
            meter_state_trace_everything(&session->meters[i]);
        } else if (session->suppressions) {
            /* Growth must be matched before it is judged, so any rise is suspect. */
            meter_state_suspect(&session->meters[i], session, SUSPICION_GROWTH);
        }
        /* Their stacks have been taken already. */
        if (session->meters[i].meter->is_of_reserves) {
            meter_state_trace_everything(&session->meters[i]);
        }
    }
}

static void let_work_finish(const session *session, other_threads *threads, moment moment) {
    bool may_wait = !policy_of(&session->plan)->program_is_in_charge;
    if (may_wait && moment.starts_window) {
        other_threads_let_finish(threads);
    }
    for (size_t i = 0; i < session->meter_count; i++) {
        if (session->meters[i].started && session->meters[i].meter->settle) {
            session->meters[i].meter->settle(may_wait);
        }
    }
}

/* A watched leak may well run on until it takes the memory of our records. It stays a leak. */
static bool has_found_leak(const outcome *outcome) { return !outcome->reason && outcome->findings; }

static void sample(outcome *outcome, moment moment, bool is_last) {
    session *session = &outcome->session;
    for (size_t i = 0; i < session->meter_count; i++) {
        const char *fault = meter_state_sample(&session->meters[i], session, moment, is_last);
        if (fault && has_found_leak(outcome)) {
            outcome_decide(outcome, findings_reason(outcome->findings));
        } else if (fault && yields_to_fault(outcome->reason)) {
            fail_meter(outcome, REASON_LOST_COUNT, session->meters[i].meter, "has lost count",
                       fault);
        }
    }
}

void metering_sample(outcome *outcome, other_threads *threads) {
    moment moment = {outcome->session.iterations,
                     .starts_window =
                         plan_starts_window(&outcome->session.plan, outcome->session.iterations)};
    let_work_finish(&outcome->session, threads, moment);
    sample(outcome, moment, false);
}

void metering_stop(outcome *outcome) {
    session *session = &outcome->session;
    if (session->has_stopped) {
        return;
    }
    session->has_stopped = true;
    sample(outcome, (moment){session->iterations, .starts_window = true}, true);
    if (!outcome->causes) {
        outcome_list_targets(outcome);
    }
    /* A loop that was left early may be half way through unwinding, and its variables gone. So are
     * those of a watched program that ends. */
    if (outcome_verdict(outcome) != LEAKLOOP_ERROR &&
        !policy_of(&session->plan)->program_is_in_charge && !outcome->causes) {
        holders_find(outcome_growth(outcome), true, &outcome->arena);
    }
    if (session->meter_count > 0) { /* A loop that was refused has none of its own. */
        snapshot_drop();
    }
    for (size_t i = 0; i < session->meter_count; i++) {
        meter_state *state = &session->meters[i];
        note_leaked(state);
        meter_state_stop(state, session);
        /* A watch has gone on without it, and said so. */
        if (state->availability == METER_BLIND && outcome->timeline &&
            outcome_verdict(outcome) == LEAKLOOP_LEAK) {
            state->availability = METER_DISPLACED;
        }
        if (state->availability == METER_BLIND && outcome_verdict(outcome) != LEAKLOOP_ERROR) {
            fail_meter(outcome, REASON_BLIND, state->meter, "is blind", state->explanation);
        }
    }
}
