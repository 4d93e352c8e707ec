#include "verdict/ranks.h"

enum { VOTE_MAY_STOP, VOTE_GO_ON, VOTE_MUST_STOP };

int ranks_vote(ranks *ranks, decision own, bool has_looked, bool may_go_on) {
    if (has_looked) {
        ranks->clean_reason = own.verdict == LEAKLOOP_CLEAN ? own.reason : NULL;
    }
    bool is_growth_kind = own.verdict == LEAKLOOP_CLEAN || own.verdict == LEAKLOOP_LEAK;
    ranks->vote = !own.reason                   ? VOTE_GO_ON
                  : is_growth_kind && may_go_on ? VOTE_MAY_STOP
                                                : VOTE_MUST_STOP;
    return ranks->vote;
}

decision ranks_heed(const ranks *ranks, decision own, int winner) {
    if (winner == VOTE_GO_ON) {
        return ranks->vote == VOTE_MAY_STOP ? (decision){own.verdict, NULL} : own;
    }
    if (ranks->vote != VOTE_GO_ON) {
        return own;
    }
    if (winner < VOTE_GO_ON) {
        return (decision){LEAKLOOP_ERROR, "other_rank"};
    }
    return ranks->clean_reason ? (decision){LEAKLOOP_CLEAN, ranks->clean_reason}
                               : (decision){LEAKLOOP_INCONCLUSIVE, "other_rank"};
}
