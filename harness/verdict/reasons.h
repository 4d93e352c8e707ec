/* Why a run has ended as it has. A verdict follows from its reason, here and nowhere else. */
#ifndef LEAKLOOP_VERDICT_REASONS_H
#define LEAKLOOP_VERDICT_REASONS_H

#include <leakloop.h>

typedef enum reason {
    NO_REASON, /* yet; or in a stored result, one that only a later version knows */
    /* Clean */
    REASON_FLAT,
    REASON_BOUNDED,
    REASON_ALLOWED,
    /* Inconclusive */
    REASON_UNSETTLED,
    REASON_GROWING, /* only of a finding */
    REASON_TIME_LIMIT,
    REASON_TOO_SHORT,
    REASON_RANK_STOPPED,
    /* A leak */
    REASON_STEADY,
    REASON_STAIR,
    REASON_RECURRING,
    REASON_LOST,
    REASON_SAME_HOLDER,
    REASON_GRAPH,
    REASON_SPENT_GRAPH,
    REASON_CAP,
    REASON_CAPACITY,
    REASON_PEAK, /* its finding has the bytes at the peak in place of a rate */
    /* An error */
    REASON_UNFINISHED,
    REASON_BAD_OPTION,
    REASON_UNWRITABLE,
    REASON_BLIND,
    REASON_LOST_COUNT,
    REASON_NESTED,
    REASON_LEFT_EARLY,
    REASON_FORKED,
    REASON_RANK_GONE,
    REASON_NO_LONGER_LEAKS,
    REASON_NO_STEP,
    REASON_OUT_OF_MEMORY,
    REASONS
} reason;

/* The command gives these reasons too, to a program that has not lived to give them. */
#define OUT_OF_MEMORY_WORDS "the program ran out of memory"

leakloop_verdict verdict_for(reason reason);

/* As result files spell them. Two reasons are "other_rank", and it is read as the first. */
const char *reason_name(reason reason);
reason reason_named(const char *name);

/* What follows the rate of a finding with this reason. May be empty. */
const char *reason_manner(reason reason);

/* How much a process with this reason has to say against the job that it is part of. */
typedef enum gravity {
    GRAVITY_CLEAN,
    GRAVITY_UNKNOWN,
    GRAVITY_GROWING,
    GRAVITY_CUT_OFF,
    GRAVITY_LEAK,
    GRAVITY_ERROR
} gravity;

gravity gravity_of(reason reason);

#endif
