#include "session/no_verdict.h"

#include "model/run_id.h"
#include "session/configure.h"
#include "session/measurement.h"
#include "session/message.h"
#include "session/result_file.h"

#include <errno.h>

static bool has_reserve_near_full(const session *session) {
    bool has_one = false;
    for (size_t i = 0; i < session->meter_count; i++) {
        has_one |= session->meters[i].history.fills_soon;
    }
    return has_one;
}

bool unfinished_store(const outcome *outcome, const char *path) {
    struct outcome unfinished = *outcome;
    unfinished.arena = (arena){0};
    unfinished.explanation = (text){0};
    /* A worker is often stopped by a signal, and its parent says whether that was a failure. */
    bool is_worker = outcome->timeline && outcome->timeline->worker_of;
    if (outcome->findings || (is_worker && outcome->session.iterations > 0)) {
        outcome_decide_so_far(&unfinished);
    } else {
        text_add(outcome_decide(&unfinished, (decision){LEAKLOOP_ERROR, "unfinished"}),
                 outcome->timeline ? "the program crashed, was killed, or left by _exit() or exec"
                                   : "the loop never ended: the program crashed, was killed, or "
                                     "left without calling leakloop_end()");
    }
    if (!outcome->findings && unfinished.decision.verdict != LEAKLOOP_CLEAN) {
        /* Naming lines loads debug information, which a loop that may yet be clean should not pay
         * for. But many a program aborts when its arena is full. */
        outcome_list_suspects(&unfinished, has_reserve_near_full(&outcome->session),
                              &unfinished.arena);
        outcome_find_causes(&unfinished);
    }
    text message = {0};
    message_add_whole(&message, &unfinished);
    bool stored = result_file_write(path, &unfinished, text_string(&message));
    int fault = errno;
    text_release(&message);
    text_release(&unfinished.explanation);
    arena_release(&unfinished.arena);
    errno = fault;
    return stored;
}

bool unfinished_is_due(const outcome *outcome, double stored_at) {
    uint64_t iterations = outcome->session.iterations;
    bool has_doubled = iterations >= START_UP && (iterations & (iterations - 1)) == 0;
    return outcome->seconds >= stored_at + 1 ||
           (has_doubled && (outcome->timeline || outcome_has_suspects(outcome)));
}

void unchecked_store(const char *name, const leakloop_options *options, const char *why) {
    caller_state state = measurement_enter();
    const char *folder = variable_value(RESULTS_VARIABLE);
    outcome test = {0};
    text path = {0};
    configure(&test, name, options, &(leakloop_options){0});
    if (folder && !test.exemptions.is_left_out &&
        result_file_place(folder, &test, UNCHECKED_SUFFIX, &path)) {
        result_file_write_unchecked(text_string(&path), &test, why);
    }
    text_release(&path);
    text_release(&test.explanation);
    arena_release(&test.session.arena);
    measurement_leave(state);
}
