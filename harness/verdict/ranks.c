#include "verdict/ranks.h"

#include "base/own_work.h"

/* The largest wins. */
enum { VOTE_MAY_STOP, VOTE_GO_ON, VOTE_MUST_STOP };

static int vote_of(const outcome *outcome, bool has_looked) {
    const books *books = &outcome->books;
    if (!outcome->reason) {
        return VOTE_GO_ON;
    }
    bool is_ruling = outcome->verdict == LEAKLOOP_CLEAN || outcome->verdict == LEAKLOOP_LEAK;
    bool can_go_on = has_looked && judged_iterations(books) < plan_length(&books->plan);
    return is_ruling && can_go_on ? VOTE_MAY_STOP : VOTE_MUST_STOP;
}

void ranks_agree(ranks *ranks, outcome *outcome, const leakloop_options *options, bool has_looked) {
    int own = vote_of(outcome, has_looked);
    if (has_looked) {
        bool is_clean = outcome->reason && outcome->verdict == LEAKLOOP_CLEAN;
        ranks->clean_reason = is_clean ? outcome->reason : NULL;
    }
    /* As the program's work: a block that the callback leaves in a pool may be leaked later. */
    unsigned depth = own_work_suspend();
    int all = options->agree(options->agree_context, own);
    own_work_resume(depth);

    if (own == VOTE_MAY_STOP && all == VOTE_GO_ON) {
        outcome_reopen(outcome);
    } else if (own != VOTE_GO_ON || all == VOTE_GO_ON) {
        return;
    } else if (all < VOTE_GO_ON) {
        text_add(outcome_fail(outcome, "other_rank"), "the ranks could not agree: one is gone");
    } else if (ranks->clean_reason) {
        outcome_decide(outcome, LEAKLOOP_CLEAN, ranks->clean_reason);
    } else {
        text_add(outcome_decide(outcome, LEAKLOOP_INCONCLUSIVE, "other_rank"),
                 "another rank had to stop before this one had a verdict");
    }
}
