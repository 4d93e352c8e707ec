#include "session/explanations.h"

#include <inttypes.h>

static void explain_growth(text *words, const session *session) {
    const meter_state *worst = worst_state_of(session);
    if (worst->assessment.status < UNDECIDED) {
        text_format(words,
                    "a list, dict, set or deque has grown all along, to %" PRId64
                    " items, mostly in room that it had already. Look further with a wider horizon",
                    session->filling_container);
        return;
    }
    if (worst->history.structure.doubt) {
        text_format(words,
                    "the heap gains blocks, and there is no telling whether they are lost: %s",
                    worst->history.structure.doubt);
        return;
    }
    text_add_printable(words, worst->meter->name);
    if (policy_of(&session->plan)->program_is_in_charge) {
        text_add(words, " is growing, but has not done so for long enough, or steadily enough, to "
                        "call it a leak. Run more steps or epochs");
    } else {
        text_format(words,
                    " is still growing, but not steadily enough to call it a leak. Look further "
                    "with %s",
                    session->plan.fixed_length ? "more iterations" : "a wider horizon");
    }
}

static void explain_time_limit(text *words, const outcome *outcome) {
    const session *session = &outcome->session;
    bool grows = next_suspect(session, NULL);
    uint64_t needed = plan_iterations_needed(&session->plan, grows);
    text_format(words, "the time limit of %g s ran out before there was a verdict. ",
                session->plan.time_limit);
    if (session->iterations > 0 && session->iterations < needed) {
        text_format(words, "One takes at least %" PRIu64 " iterations, or %.3g s at this pace. ",
                    needed, outcome->seconds * (double)needed / (double)session->iterations);
    }
    text_add(words, "Raise time_limit");
    plan impatient = {.stretch = 1, .patience = 8};
    if (session->plan.fixed_length) {
        text_add(words, ", or lower iterations");
    } else if (grows && plan_flagging_look(&session->plan) > plan_flagging_look(&impatient)) {
        text_format(words,
                    ", or set patience to how long anything may go on filling: with %" PRIu64
                    ", steady growth is a leak after %" PRIu64 " iterations",
                    impatient.patience, plan_flagging_look(&impatient));
    } else if (!grows && !policy_of(&session->plan)->misses_rare_growth) {
        text_add(words, ", or set quick, which a flat loop leaves within 8 iterations");
    }
}

void explanation_add(text *words, const outcome *outcome) {
    static const char *const fixed[REASONS] = {
        [REASON_RANK_STOPPED] = "another rank had to stop before this one had a verdict",
        [REASON_RANK_GONE] = "the ranks could not agree: one is gone",
        [REASON_LEFT_EARLY] = ("the loop was left before it had a verdict, by a break, a return, a "
                               "failed assertion or an exception"),
        [REASON_FORKED] = ("this is a forked child, and the loop belongs to its parent. Leave the "
                           "child with _exit() or exec"),
        [REASON_OUT_OF_MEMORY] = OUT_OF_MEMORY_WORDS,
        [REASON_NO_LONGER_LEAKS] =
            "the loop is marked as an expected leak, but it is clean. Remove the mark",
    };
    const policy *policy = policy_of(&outcome->session.plan);
    switch (outcome->reason) {
    case REASON_UNSETTLED:
        explain_growth(words, &outcome->session);
        break;
    case REASON_TIME_LIMIT:
        explain_time_limit(words, outcome);
        break;
    case REASON_TOO_SHORT:
        text_format(words, "the run is too short to tell. Run at least %" PRIu64 " steps",
                    4 * policy->first_pass);
        break;
    case REASON_UNFINISHED:
        text_add(words, policy->program_is_in_charge
                            ? "the program crashed, was killed, or left by _exit() or exec"
                            : "the loop never ended: the program crashed, was killed, or left "
                              "without calling leakloop_end()");
        break;
    default:
        if (fixed[outcome->reason]) {
            text_add(words, fixed[outcome->reason]);
        }
    }
}
