/* Takes the place of leakloop_next() for the Python package, which has work of its own between the
 * steps of that call. */
#include "base/own_work.h"
#include "drivers/loop.h"
#include "drivers/python/callbacks.h"
#include "model/verdict_names.h"

unsigned leakloop_python_occasion(const leakloop_run *run) {
    static int64_t steps_before;
    const books *books = &run->measurement.outcome.books;
    int64_t steps = 0;
    suspicion suspicion = SUSPICION_NONE;
    for (size_t i = 0; i < books->account_count; i++) {
        const account *each = &books->accounts[i];
        int64_t taken =
            account_is_judged(each) ? dossier_steps_to_cap(&each->dossier, each->level) : 0;
        steps = taken > steps ? taken : steps;
        if (each->dossier.suspicion > suspicion && !each->meter->is_of_reserves) {
            suspicion = each->dossier.suspicion;
        }
    }
    unsigned for_cap = steps > steps_before ? OCCASION_VERDICT_NEAR : 0;
    steps_before = steps;
    return plan_occasion(&books->plan, run->measurement.samples_taken, suspicion) | for_cap;
}

bool leakloop_python_next(leakloop_run *run) { return loop_goes_on(run); }

void leakloop_python_trace_everything(leakloop_run *run) {
    caller_state state = measurement_enter();
    const books *books = &run->measurement.outcome.books;
    for (size_t i = 0; i < books->account_count; i++) {
        account_trace_everything(&books->accounts[i]);
    }
    measurement_leave(state);
}

bool leakloop_python_convict(leakloop_run *run, const char *words) {
    caller_state state = measurement_enter();
    measurement_sample(&run->measurement);
    if (!measurement_is_decided(&run->measurement)) {
        outcome_convict_of_graph(&run->measurement.outcome, words);
    }
    run->is_over = true;
    measurement_leave(state);
    return run->measurement.outcome.decision.verdict != LEAKLOOP_CLEAN;
}

void leakloop_python_as_own_work(void (*work)(void)) {
    own_work_begin();
    work();
    own_work_end();
}

void leakloop_python_stop(leakloop_run *run, package_callback *find_holders) {
    if (measurement_is_forked_copy(&run->measurement)) {
        return;
    }
    caller_state state = measurement_enter();
    const outcome *outcome = &run->measurement.outcome;
    if (outcome_accused(outcome) && !same_string(outcome->decision.reason, PEAK_REASON)) {
        call_package(find_holders, 0);
    }
    measurement_stop(&run->measurement);
    measurement_leave(state);
}
