/* What stays open from night to night. A leak is compared with the result with which it began or
 * last got worse, so that it cannot creep up unnoticed. A loop that an error has left without a
 * result fails until it has one, or is forgotten. */
#ifndef LEAKLOOP_CLI_HISTORY_STILL_OPEN_H
#define LEAKLOOP_CLI_HISTORY_STILL_OPEN_H

#include "cli/history/database.h"
#include "cli/results/result_set.h"
#include "result/result.h"

/* In place of a meter: the loop is clean at a commit at which it has leaked. */
#define SAME_COMMIT "(same commit)"

/* What worsening() and unmeasured_leak() say, or NULL. */
typedef struct leak_news {
    const char *worsening, *unmeasured;
} leak_news;

/* `loop` is from its lane's latest run, and `row` is its own in the table of loops. */
leak_news open_leaks_follow(database *database, int64_t row, const loop_result *loop,
                            const char *commit);
void open_errors_follow(database *database, int64_t row, const loop_result *loop,
                        const char *commit);

/* For a lane's latest run, after each recording into it. What has failed outside its loops goes for
 * the loops of the failed commands, and for those which the run before had and this one lacks. */
void open_errors_review(database *database, int64_t run, const char *commit);

#endif
