#include "session/watching.h"

#include "base/limits.h"
#include "base/own_work.h"
#include "session/high_water.h"
#include "session/last_interval.h"
#include "session/look.h"
#include "session/watch_findings.h"
#include "verdict/watch_policy.h"

void watching_open(watching *watching, measurement *measurement, const char *name,
                   const leakloop_options *options) {
    series_init(&watching->timeline.microseconds, 1);
    measurement->watching = watching;
    measurement->outcome.timeline = &watching->timeline;
    measurement_open(measurement, name, options);
    measurement_sample(measurement);
    phase_set((phase){0});
    high_water_note_resident();
}

/* Returns the test that has called for a search, to be made again without the garbage; or NULL. */
static news_test *search_due(watching *watching, const measurement *measurement, uint64_t samples) {
    const meter_state *heap = heap_state_of(&measurement->outcome.session);
    uint64_t spacing = measurement->driver.clear_garbage ? 4 : 2; /* Python's take longer. */
    news_test *test =
        samples >= spacing * watching->searched_at ? watch_has_news : watch_has_new_growth;
    if (!heap || heap->history.capped || samples < START_UP || !test(&heap->history)) {
        return NULL;
    }
    watching->searched_at = test == watch_has_news ? samples : watching->searched_at;
    return test;
}

/* A collection is the program's own affair, so there is one only before a search, before the
 * status gets worse, and while it is bad whenever the run has doubled. A full one takes long, and
 * is kept for growth that has outlasted a young one. */
static collection collection_due(measurement *measurement, uint64_t samples) {
    const watching *watching = measurement->watching;
    outcome *outcome = &measurement->outcome;
    bool is_last = outcome->session.iterations + 1 == outcome->session.plan.last_step;
    if (is_last || watching->owed) {
        return is_last ? COLLECT_ALL : watching->owed;
    }
    assess_meters(outcome);
    status now = worst_status(&outcome->session);
    bool is_due = watching->search || (now == FLAGGED && watch_is_explanation_due(measurement)) ||
                  (now >= UNDECIDED &&
                   (now > watching->status || samples >= 2 * watching->timeline.collected_at));
    return !is_due ? COLLECT_NOTHING : watching->status >= UNDECIDED ? COLLECT_ALL : COLLECT_YOUNG;
}

static void clear_garbage(watching *watching, measurement *measurement, uint64_t samples) {
    watching->made = collection_due(measurement, samples);
    watching->timeline.collected_at = watching->made ? samples : watching->timeline.collected_at;
    unsigned depth = own_work_suspend(); /* What it frees is the program's. */
    measurement->driver.clear_garbage(watching->made);
    own_work_resume(depth);
}

static int64_t heap_top(const session *session) {
    const meter_state *heap = heap_state_of(session);
    return heap ? heap->peak_at_samples : 0;
}

bool watching_before_sample(measurement *measurement, bool is_look_due) {
    watching *watching = measurement->watching;
    const session *session = &measurement->outcome.session;
    uint64_t step = session->iterations + 1, samples = plan_samples(&session->plan, step);
    bool surges = samples > START_UP && watch_is_surge(watching->top_at_look, heap_top(session));
    /* Whatever a worker keeps goes with it, if it has once. */
    bool looks = !watching->timeline.is_restart &&
                 (is_look_due || watching->owed || surges || step == session->plan.last_step);
    watching->made = measurement->driver.clear_garbage ? COLLECT_NOTHING : COLLECT_ALL;
    if (looks && !watching->search) {
        watching->search = search_due(watching, measurement, samples);
    }
    if (looks && measurement->driver.clear_garbage) {
        clear_garbage(watching, measurement, samples);
    }
    return looks;
}

bool watching_after_sample(measurement *measurement) {
    timeline *timeline = &measurement->watching->timeline;
    const session *session = &measurement->outcome.session;
    series_add(&timeline->microseconds, (amount){(int64_t)(measurement->outcome.seconds * 1e6), 0});
    marks_add(&timeline->resident, marks_want_next(&timeline->resident) ? memory_resident() : 0);
    bool reaches_cap = false;
    for (meter_state *each = session->meters; !timeline->is_restart && each < meters_end(session);
         each++) {
        reaches_cap |= each->history.capped && !each->history.capped_at;
        watch_reconsider_cap(&each->history);
        if (measurement->driver.clear_garbage && measurement->watching->made == COLLECT_ALL) {
            watch_note_collection(&each->history);
        }
    }
    return reaches_cap;
}

static void note_what_survived(const session *session) {
    const meter_state *heap = heap_state_of(session);
    for (stack_series *each = heap ? heap->history.stacks : NULL; each; each = each->next) {
        each->surest_growth = (double)each->held.size / (double)judged_iterations(session);
        each->surest_top = each->held.size > each->surest_top ? each->held.size : each->surest_top;
    }
}

/* Things get worse only after a full collection. */
bool watching_awaits_collection(measurement *measurement) {
    watching *watching = measurement->watching;
    const session *session = &measurement->outcome.session;
    status now = worst_status(session);
    bool is_unsure = watching->made < COLLECT_ALL && now >= UNDECIDED && now > watching->status;
    watching->top_at_look = heap_top(session);
    watching->owed = !is_unsure                                        ? COLLECT_NOTHING
                     : watching->made || watching->status >= UNDECIDED ? COLLECT_ALL
                                                                       : COLLECT_YOUNG;
    for (meter_state *each = session->meters; is_unsure && each < meters_end(session); each++) {
        each->assessment.status =
            each->assessment.status > watching->status ? watching->status : each->assessment.status;
    }
    if (!is_unsure && watching->timeline.collected_at == judged_iterations(session)) {
        note_what_survived(session);
    }
    return is_unsure;
}

/* Bounds are looked for before growth is believed, and before it is explained. */
inspection_need watching_inspection_need(const measurement *measurement, const meter_state *heap) {
    const watching *watching = measurement->watching;
    if (heap->history.capped) {
        return INSPECTION_NOT_DUE;
    }
    status now = worst_status(&measurement->outcome.session);
    bool is_worse = (now >= UNDECIDED && now > watching->status) ||
                    (now == FLAGGED && watch_is_explanation_due(measurement));
    /* Blocks that are known to be lost spare the search for their holder most of its work. */
    bool is_news = (watching->search && watching->search(&heap->history)) ||
                   (is_worse && heap->history.structure.keeps_losing);
    return is_news ? INSPECTION_OF_GRAPHS : is_worse ? INSPECTION_FOR_FACTS : INSPECTION_NOT_DUE;
}

/* Predictions that are gathered and then dropped are what a run of inference is for. */
static bool leave_out_dropped(meter_history *history) {
    bool has_any = false;
    for (stack_series *each = history->stacks; each; each = each->next) {
        bool is_dropped =
            stack_series_gains_blocks(each) &&
            2 * tally_read(&((const stack *)each->stack)->counted).size < each->held.size;
        has_any |= is_dropped;
        each->is_left_out |= is_dropped;
        each->is_final |= is_dropped;
    }
    return has_any;
}

void watching_end(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    session *session = &outcome->session;
    if (measurement_is_decided(measurement)) {
        return;
    }
    measurement->watching->timeline.ended_after = measurement_seconds(measurement);
    meter_state *heap = heap_state_of(session);
    bool has_leapt = heap && last_interval_take(measurement, heap);
    bool has_dropped = heap && outcome->timeline->is_tentative && leave_out_dropped(&heap->history);
    /* Growth since the last look may be garbage, so those steps can only speak for the program. */
    for (meter_state *each = session->meters; each < meters_end(session); each++) {
        status before = each->assessment.status > BOUNDED ? each->assessment.status : BOUNDED;
        if (meter_is_judged(each)) {
            meter_state_assess(each, session, flagged_pace(outcome, each->meter));
            bool may_worsen = has_leapt && each == heap;
            each->assessment.status =
                each->assessment.status > before && !may_worsen ? before : each->assessment.status;
        }
    }
    if (has_leapt || (has_dropped && worst_status(session) == FLAGGED)) {
        measurement->watching->findings.explained_at = 0;
        watch_update_findings(measurement);
    }
    watch_close_findings(measurement);
    decide_so_far(outcome);
    measurement_accept(measurement);
    if (outcome->suspects && measurement->driver.find_holders && !outcome->timeline->worker_of) {
        measurement->driver.find_holders();
    }
}
