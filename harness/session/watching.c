#include "session/watching.h"

#include "base/own_work.h"
#include "explain/holders/snapshot.h"
#include "session/watch_findings.h"
#include "verdict/watch_policy.h"

void watching_open(watching *watching, measurement *measurement, const char *name,
                   const leakloop_options *options) {
    series_init(&watching->timeline.microseconds, 1);
    measurement->outcome.timeline = &watching->timeline;
    measurement_open(measurement, name, options);
    measurement->next_look = watch_next_look(0);
    measurement_sample(measurement);
}

static status worst_status(const outcome *outcome) {
    return worst_state_of(&outcome->session)->assessment.status;
}

/* Returns the test that has called for a search, to be made again without the garbage; or NULL. */
static news_test *search_due(watching *watching, const measurement *measurement, uint64_t samples) {
    const meter_state *heap = heap_state_of(&measurement->outcome.session);
    uint64_t spacing = measurement->driver.clear_garbage ? 4 : 2; /* Python's take longer. */
    news_test *test =
        samples >= spacing * watching->searched_at ? watch_has_news : watch_has_new_growth;
    if (!heap || heap->history.capped || samples < FIRST_INSPECTION || !test(&heap->history)) {
        return NULL;
    }
    watching->searched_at = test == watch_has_news ? samples : watching->searched_at;
    return test;
}

/* A collection is the program's own affair, so there is one only before a search, before the
 * status gets worse, and while it is bad whenever the run has doubled. A full one takes long, and
 * is kept for growth that has outlasted a young one. */
static collection collection_due(const watching *watching, outcome *outcome, uint64_t samples) {
    bool is_last = outcome->session.iterations + 1 == outcome->session.plan.last_step;
    if (is_last || watching->owed) {
        return is_last ? COLLECT_ALL : watching->owed;
    }
    watch_assess(outcome);
    status now = worst_status(outcome);
    bool is_due = watching->search ||
                  (now >= UNDECIDED &&
                   (now > watching->status || samples >= 2 * watching->timeline.collected_at));
    return !is_due ? COLLECT_NOTHING : watching->status >= UNDECIDED ? COLLECT_ALL : COLLECT_YOUNG;
}

static void clear_garbage(watching *watching, measurement *measurement, uint64_t samples) {
    watching->made = collection_due(watching, &measurement->outcome, samples);
    watching->timeline.collected_at = watching->made ? samples : watching->timeline.collected_at;
    unsigned depth = own_work_suspend(); /* What it frees is the program's. */
    measurement->driver.clear_garbage(watching->made);
    own_work_resume(depth);
}

static void note_what_survived(const session *session, uint64_t samples) {
    const meter_state *heap = heap_state_of(session);
    for (stack_series *each = heap ? heap->history.stacks : NULL; each; each = each->next) {
        each->surest_growth = (double)each->held.size / (double)samples;
        each->surest_top = each->held.size > each->surest_top ? each->held.size : each->surest_top;
    }
}

/* Things get worse only after a full collection. */
static bool must_put_off(watching *watching, measurement *measurement) {
    session *session = &measurement->outcome.session;
    status now = worst_status(&measurement->outcome);
    bool is_unsure = watching->made < COLLECT_ALL && now >= UNDECIDED && now > watching->status;
    watching->owed = !is_unsure                                        ? COLLECT_NOTHING
                     : watching->made || watching->status >= UNDECIDED ? COLLECT_ALL
                                                                       : COLLECT_YOUNG;
    for (meter_state *each = session->meters; is_unsure && each < meters_end(session); each++) {
        each->assessment.status =
            each->assessment.status > watching->status ? watching->status : each->assessment.status;
    }
    return is_unsure;
}

/* Bounds are looked for before growth is believed, and before it is explained. */
static void inspect_if_due(const watching *watching, measurement *measurement, uint64_t samples) {
    outcome *outcome = &measurement->outcome;
    meter_state *heap = heap_state_of(&outcome->session);
    if (!heap || heap->history.capped) {
        return;
    }
    status now = worst_status(outcome);
    bool is_worse = (now >= UNDECIDED && now > watching->status) ||
                    (now == FLAGGED && watch_is_explanation_due(watching, outcome, samples));
    /* Blocks that are known to be lost spare the search for their holder most of its work. */
    bool is_news = (watching->search && watching->search(&heap->history)) ||
                   (is_worse && heap->history.structure.keeps_losing);
    inspection_need need = is_news    ? INSPECTION_OF_GRAPHS
                           : is_worse ? INSPECTION_FOR_FACTS
                                      : INSPECTION_NOT_DUE;
    if (need != INSPECTION_NOT_DUE &&
        inspect(heap, &outcome->session, measurement->driver.list_facts, need)) {
        watch_assess(outcome);
    }
}

static void look(watching *watching, measurement *measurement, uint64_t samples) {
    outcome *outcome = &measurement->outcome;
    watch_review(watching, measurement, samples);
    watch_assess(outcome);
    if (must_put_off(watching, measurement)) {
        return;
    }
    if (watching->timeline.collected_at == samples) {
        note_what_survived(&outcome->session, samples);
    }
    inspect_if_due(watching, measurement, samples);
    watching->search = NULL;
    if (worst_status(outcome) == FLAGGED) {
        watch_flag(watching, measurement, samples);
    }
    watching->status = worst_status(outcome);
    watching->last_flagged_at = watching->status == FLAGGED ? samples : watching->last_flagged_at;
    /* Growth that only wavers would have itself explained again and again. */
    bool is_over = watching->status < UNDECIDED && samples >= watching->last_flagged_at / 4 * 5;
    if (watch_open_findings(outcome) && watching->status < FLAGGED &&
        (is_over || watch_is_released(watching, outcome))) {
        watch_retract(watching, measurement);
    }
}

/* Returns whether a meter has reached one just now. */
static bool reconsider_caps(session *session) {
    bool is_reached = false;
    for (meter_state *each = session->meters; each < meters_end(session); each++) {
        is_reached |= each->history.capped && !each->history.capped_at;
        watch_reconsider_cap(&each->history);
    }
    return is_reached;
}

static int64_t heap_top(const session *session) {
    const meter_state *heap = heap_state_of(session);
    return heap ? heap->peak_at_samples : 0;
}

void watching_step(watching *watching, measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    session *session = &outcome->session;
    if (measurement_is_decided(measurement)) {
        return;
    }
    uint64_t step = session->iterations + 1, samples = plan_samples(&session->plan, step);
    /* Whatever a worker keeps goes with it, if it has once. */
    bool may_look = !watching->timeline.is_restart;
    bool looks =
        may_look &&
        (samples >= measurement->next_look || step == session->plan.last_step ||
         (samples > FIRST_INSPECTION && watch_is_surge(watching->top_at_look, heap_top(session))));
    watching->made = measurement->driver.clear_garbage ? COLLECT_NOTHING : COLLECT_ALL;
    if (looks && !watching->search) {
        watching->search = search_due(watching, measurement, samples);
    }
    if (looks && measurement->driver.clear_garbage) {
        clear_garbage(watching, measurement, samples);
    }
    measurement_sample(measurement);
    if (measurement_is_decided(measurement)) {
        return;
    }
    series_add(&watching->timeline.microseconds, (amount){(int64_t)(outcome->seconds * 1e6), 0});
    if (may_look && (reconsider_caps(session) || looks)) {
        watching->top_at_look = heap_top(session);
        look(watching, measurement, samples);
        snapshot_drop();
        measurement->next_look = watching->owed ? 0 : watch_next_look(samples);
    }
    measurement_keep_current(measurement);
}

void watching_end(watching *watching, measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    session *session = &outcome->session;
    if (measurement_is_decided(measurement)) {
        return;
    }
    watching->timeline.ended_after = measurement_seconds(measurement);
    /* Growth since the last look may be garbage, so those steps can only speak for the program. */
    for (meter_state *each = session->meters; each < meters_end(session); each++) {
        status before = each->assessment.status;
        if (meter_is_judged(each)) {
            assess_watched(&each->assessment, &each->history, &session->plan,
                           watch_open_findings(outcome));
            each->assessment.status =
                each->assessment.status > before ? before : each->assessment.status;
        }
    }
    if (watch_open_findings(outcome) && worst_status(outcome) < FLAGGED) {
        watch_retract(watching, measurement);
    }
    outcome_decide_so_far(outcome);
    measurement_accept(measurement);
    if (outcome->suspects && measurement->driver.find_holders && !watching->timeline.worker_of) {
        measurement->driver.find_holders();
    }
}
