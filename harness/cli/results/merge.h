/* A watched program's DataLoader workers each leave a result. This makes those part of the result
 * of the process that they worked for; docs/contributing/watch.md has the rules. */
#ifndef LEAKLOOP_CLI_RESULTS_MERGE_H
#define LEAKLOOP_CLI_RESULTS_MERGE_H

#include "base/pages.h"
#include "result/result.h"

/* All are of watches. `workers` are in the order in which they began. */
void merge_workers(loop_result *parent, loop_result *const *workers, size_t count, arena *arena);

/* Adds to the cause's growth on that meter, which need not be one of its own yet. */
void merge_growth(leak_cause *cause, meter_growth growth, arena *arena);

#endif
