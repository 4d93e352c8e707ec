#ifndef LEAKLOOP_CLI_HISTORY_BISECT_H
#define LEAKLOOP_CLI_HISTORY_BISECT_H

#include "cli/results/result_set.h"

/* The shell command that finds the commit at which one of the set's loops began to leak, or NULL if
 * the set does not say how the loop was run. */
const char *bisect_command(const result_set *set, const loop_result *loop, const char *good,
                           const char *bad);

#endif
