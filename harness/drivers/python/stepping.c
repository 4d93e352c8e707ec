/* Takes the place of leakloop_next() for the Python package, which has work of its own between the
 * steps of that call. */
#include "base/own_work.h"
#include "drivers/loop.h"
#include "drivers/python/binding.h"
#include "session/graphs.h"
#include "session/look.h"
#include "verdict/same_holder.h"

unsigned leakloop_python_occasion(const leakloop_run *run) {
    static int64_t steps_before;
    const session *session = &run->measurement.outcome.session;
    int64_t steps = 0;
    suspicion suspicion = SUSPICION_NONE;
    for (size_t i = 0; i < session->meter_count; i++) {
        const meter_state *each = &session->meters[i];
        int64_t taken =
            meter_is_judged(each) ? meter_history_steps_to_cap(&each->history, each->level) : 0;
        steps = taken > steps ? taken : steps;
        if (each->history.suspicion > suspicion && !each->meter->is_of_reserves) {
            suspicion = each->history.suspicion;
        }
    }
    unsigned for_cap = steps > steps_before ? OCCASION_VERDICT_NEAR : 0;
    steps_before = steps;
    if (session->expects_same_holder &&
        same_holder_may_be_sought(&session->plan, judged_iterations(session))) {
        suspicion = SUSPICION_NONE;
    }
    return plan_occasion(&session->plan, run->measurement.samples_taken, suspicion) | for_cap;
}

bool leakloop_python_next(leakloop_run *run) { return loop_goes_on(run); }

void leakloop_python_trace_everything(leakloop_run *run) {
    caller_state state = measurement_enter();
    const session *session = &run->measurement.outcome.session;
    for (size_t i = 0; i < session->meter_count; i++) {
        meter_state_trace_everything(&session->meters[i]);
    }
    measurement_leave(state);
}

bool leakloop_python_flag_graph(leakloop_run *run, const char *words) {
    caller_state state = measurement_enter();
    measurement_sample(&run->measurement);
    if (!measurement_is_decided(&run->measurement)) {
        report_graph(&run->measurement.outcome, words);
    }
    run->is_over = true;
    measurement_leave(state);
    return outcome_verdict(&run->measurement.outcome) != LEAKLOOP_CLEAN;
}

void leakloop_python_discard(leakloop_run *run) {
    caller_state state = measurement_enter();
    measurement_discard(&run->measurement);
    measurement_leave(state);
}

void leakloop_python_note_graphs(leakloop_run *run, int news) {
    outcome *outcome = &run->measurement.outcome;
    /* It looks while the graph is still there. */
    if (!outcome->session.has_stopped && graph_note(outcome, (graph_news)news)) {
        run->measurement.next_look = judged_iterations(&outcome->session) + 1;
    }
}

void leakloop_python_as_own_work(void (*work)(void)) {
    own_work_begin();
    work();
    own_work_end();
}

void leakloop_python_stop(leakloop_run *run) {
    if (measurement_is_forked_copy(&run->measurement)) {
        return;
    }
    caller_state state = measurement_enter();
    const outcome *outcome = &run->measurement.outcome;
    const finding *unsearched = outcome_growth(outcome);
    while (unsearched && unsearched->has_holders) {
        unsearched = unsearched->next;
    }
    if (unsearched && !outcome->causes && outcome->reason != REASON_PEAK &&
        run->measurement.driver.find_holders) {
        run->measurement.driver.find_holders();
    }
    measurement_stop(&run->measurement);
    measurement_leave(state);
}
