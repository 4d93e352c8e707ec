#include "drivers/loop.h"

#include "base/own_work.h"
#include "drivers/suites/sections.h"
#include "explain/holders/snapshot.h"
#include "hooks/jumps.h"

#include <stdio.h>
#include <unistd.h>

/* Of the loop that has the meters. A thread is known by the address of its count of jumps. */
static leakloop_run *_Atomic open_run;
static unsigned *_Atomic stepping_thread;
static _Atomic unsigned jumps_at_step;

static void note_step(leakloop_run *run) {
    if (run && process_is_claimed_by(&run->measurement.outcome)) {
        open_run = run;
        stepping_thread = &jumps_made;
        jumps_at_step = jumps_made;
    }
}

leakloop_run *loop_of_this_thread(void) {
    leakloop_run *run = stepping_thread == &jumps_made ? open_run : NULL;
    return run && process_is_claimed_by(&run->measurement.outcome) ? run : NULL;
}

static leakloop_verdict close_run(leakloop_run *run) {
    if (run == open_run) {
        open_run = NULL;
    }
    return measurement_close(&run->measurement);
}

void loop_give_up(void) {
    leakloop_run *run = loop_of_this_thread();
    /* Python ends its loops itself, and goes on using them until then. */
    if (run && !run->measurement.driver.list_facts) {
        caller_state state = measurement_enter();
        run->is_over = run->is_given_up = true;
        run->verdict = close_run(run);
        snprintf(run->message, sizeof run->message, "%s", leakloop_message());
        measurement_leave(state);
    }
}

leakloop_run *leakloop_begin(const char *name, const leakloop_options *options) {
    /* If the jump has not left the other loop after all, the two are nested, and it is that one
     * which has the error. */
    if (stepping_thread == &jumps_made && jumps_at_step != jumps_made) {
        loop_give_up();
    }
    caller_state state = measurement_enter();
    leakloop_run *run = pages_map(sizeof *run);
    if (run) {
        measurement_open(&run->measurement, name, options);
    }
    note_step(run);
    measurement_leave(state);
    return run;
}

static void agree_with_ranks(leakloop_run *run, bool has_looked) {
    outcome *outcome = &run->measurement.outcome;
    const leakloop_options *options = &run->measurement.options;
    bool may_go_on =
        has_looked && !plan_is_over(&outcome->session.plan, outcome->session.iterations);
    int vote = ranks_vote(&run->ranks, outcome->reason, has_looked, may_go_on);
    /* As the program's work: a block that the callback leaves in a pool may be leaked later. */
    unsigned depth = own_work_suspend();
    int winner = options->agree(options->agree_context, vote);
    own_work_resume(depth);
    reason agreed = ranks_decide(&run->ranks, outcome->reason, winner);
    if (agreed != outcome->reason) {
        outcome->findings = NULL;
        outcome->causes = NULL;
        outcome_decide(outcome, agreed);
        snapshot_drop();
    }
}

static bool is_running(const leakloop_run *run) {
    return run && !run->is_over && !measurement_is_forked_copy(&run->measurement);
}

bool loop_goes_on(leakloop_run *run) {
    if (!is_running(run)) {
        return false;
    }
    const leakloop_options *options = &run->measurement.options;
    if (options->settle && !measurement_is_decided(&run->measurement)) {
        options->settle(options->settle_context);
    }
    caller_state state = measurement_enter();
    bool has_looked = measurement_step(&run->measurement);
    if (options->agree) {
        agree_with_ranks(run, has_looked);
    }
    run->is_over = measurement_is_decided(&run->measurement);
    if (run->is_over) {
        measurement_accept(&run->measurement);
    }
    measurement_leave(state);
    return !run->is_over;
}

bool leakloop_next(leakloop_run *run) {
    if (!is_running(run)) {
        return false;
    }
    if (!loop_goes_on(run)) {
        caller_state state = measurement_enter();
        sections_check(run);
        measurement_stop(&run->measurement);
        measurement_leave(state);
    }
    note_step(run);
    return !run->is_over;
}

leakloop_verdict leakloop_end(leakloop_run *run) {
    caller_state state = measurement_enter();
    leakloop_verdict verdict = LEAKLOOP_ERROR;
    if (!run) {
        process_note_end(NULL);
        dprintf(STDERR_FILENO, "leakloop: %s\n", leakloop_message());
    } else if (run->is_given_up) {
        process_keep_message(run->message);
        verdict = run->verdict;
    } else {
        verdict = close_run(run);
    }
    pages_unmap(run, sizeof *run);
    measurement_leave(state);
    return verdict;
}
