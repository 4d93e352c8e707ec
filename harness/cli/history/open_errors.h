/* The loops that an error has left without a result. Each fails until it has one, or is forgotten.
 */
#ifndef LEAKLOOP_CLI_HISTORY_OPEN_ERRORS_H
#define LEAKLOOP_CLI_HISTORY_OPEN_ERRORS_H

#include "cli/history/database.h"
#include "cli/results/result_set.h"

/* `loop` is from its lane's latest run, and `row` is its own in the table of loops. */
void open_errors_follow(database *database, int64_t row, const loop_result *loop,
                        const char *commit);

/* For a lane's latest run, after each recording into it. What has failed outside its loops goes for
 * the loops of the failed commands, and for those which the run before had and this one lacks. */
void open_errors_review(database *database, int64_t run, const char *commit);

#endif
