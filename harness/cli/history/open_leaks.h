/* The result with which each open leak began or last got worse. Later runs are compared with that
 * and not with the night before, so that a leak cannot creep up unnoticed. */
#ifndef LEAKLOOP_CLI_HISTORY_OPEN_LEAKS_H
#define LEAKLOOP_CLI_HISTORY_OPEN_LEAKS_H

#include "cli/history/database.h"
#include "cli/results/result.h"

/* In place of a meter: the loop is clean at a commit at which it has leaked. */
#define SAME_COMMIT "(same commit)"

/* What worsening() and unmeasured_leak() say, or NULL. */
typedef struct leak_news {
    const char *worsening, *unmeasured;
} leak_news;

/* `loop` is from its lane's latest run, and `row` is its own in the table of loops. */
leak_news open_leaks_follow(database *database, int64_t row, const loop_result *loop,
                            const char *commit);

#endif
