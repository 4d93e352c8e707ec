#include "verdict/reasons.h"

#include <string.h>

static const struct {
    const char *name;
    gravity gravity;
    const char *manner;
} reasons[REASONS] = {
    [NO_REASON] = {"", GRAVITY_UNKNOWN, ""},
    [REASON_FLAT] = {"flat", GRAVITY_CLEAN, ""},
    [REASON_BOUNDED] = {"bounded", GRAVITY_CLEAN, ""},
    [REASON_ALLOWED] = {"allowed", GRAVITY_CLEAN, ""},
    [REASON_UNSETTLED] = {"unsettled", GRAVITY_GROWING, ""},
    [REASON_GROWING] = {"growing", GRAVITY_GROWING, ""},
    [REASON_TIME_LIMIT] = {"time_limit", GRAVITY_UNKNOWN, ""},
    [REASON_TOO_SHORT] = {"too_short", GRAVITY_UNKNOWN, ""},
    [REASON_RANK_STOPPED] = {"other_rank", GRAVITY_UNKNOWN, ""},
    [REASON_STEADY] = {"steady", GRAVITY_LEAK, ""},
    [REASON_STAIR] = {"stair", GRAVITY_LEAK, " on average, in ever larger steps"},
    [REASON_RECURRING] = {"recurring", GRAVITY_LEAK, " on average, in leaps such as once an epoch"},
    [REASON_LOST] = {"lost", GRAVITY_LEAK, " that the program can no longer reach"},
    [REASON_SAME_HOLDER] = {"same_holder", GRAVITY_LEAK, ", like a leak that was found earlier"},
    [REASON_GRAPH] = {"graph", GRAVITY_LEAK, ", in an autograd graph that keeps growing"},
    [REASON_SPENT_GRAPH] = {"spent_graph", GRAVITY_LEAK,
                            ", in an autograd graph that backward is done with"},
    [REASON_CAP] = {"cap", GRAVITY_LEAK, ", and reached the growth cap"},
    [REASON_CAPACITY] = {"capacity", GRAVITY_LEAK, ", and is about to reach its capacity"},
    [REASON_PEAK] = {"peak", GRAVITY_LEAK, ""},
    [REASON_UNFINISHED] = {"unfinished", GRAVITY_CUT_OFF, ""},
    [REASON_BAD_OPTION] = {"bad_option", GRAVITY_ERROR, ""},
    [REASON_UNWRITABLE] = {"unwritable", GRAVITY_ERROR, ""},
    [REASON_BLIND] = {"blind", GRAVITY_ERROR, ""},
    [REASON_LOST_COUNT] = {"lost_count", GRAVITY_ERROR, ""},
    [REASON_NESTED] = {"nested", GRAVITY_ERROR, ""},
    [REASON_LEFT_EARLY] = {"left_early", GRAVITY_ERROR, ""},
    [REASON_FORKED] = {"forked", GRAVITY_ERROR, ""},
    [REASON_RANK_GONE] = {"other_rank", GRAVITY_ERROR, ""},
    [REASON_NO_LONGER_LEAKS] = {"no_longer_leaks", GRAVITY_ERROR, ""},
    [REASON_NO_STEP] = {"no_step", GRAVITY_ERROR, ""},
    [REASON_OUT_OF_MEMORY] = {"out_of_memory", GRAVITY_ERROR, ""},
};

gravity gravity_of(reason reason) { return reasons[reason].gravity; }

leakloop_verdict verdict_for(reason reason) {
    static const leakloop_verdict verdicts[] = {[GRAVITY_CLEAN] = LEAKLOOP_CLEAN,
                                                [GRAVITY_UNKNOWN] = LEAKLOOP_INCONCLUSIVE,
                                                [GRAVITY_GROWING] = LEAKLOOP_INCONCLUSIVE,
                                                [GRAVITY_CUT_OFF] = LEAKLOOP_ERROR,
                                                [GRAVITY_LEAK] = LEAKLOOP_LEAK,
                                                [GRAVITY_ERROR] = LEAKLOOP_ERROR};
    return verdicts[gravity_of(reason)];
}

const char *reason_name(reason reason) { return reasons[reason].name; }

reason reason_named(const char *name) {
    for (reason each = 0; each < REASONS; each++) {
        if (!strcmp(name, reasons[each].name)) {
            return each;
        }
    }
    return NO_REASON;
}

const char *reason_manner(reason reason) { return reasons[reason].manner; }
