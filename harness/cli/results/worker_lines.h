/* Puts a DataLoader's workers on their parent's time line. Each result is of a watch. */
#ifndef LEAKLOOP_CLI_RESULTS_WORKER_LINES_H
#define LEAKLOOP_CLI_RESULTS_WORKER_LINES_H

#include "base/pages.h"
#include "result/result.h"

const char *worker_number(const loop_result *worker);

/* Any other is a child that goes by its parent's steps. */
bool worker_loads_data(const loop_result *worker);

/* How many steps the parent took while the worker had the batches that it has stored. */
double worker_steps(const loop_result *parent, const loop_result *worker);

bool worker_has_lived_to_the_end(const loop_result *parent, const loop_result *worker);

/* A worker goes on the line of the one that it has replaced. That moves when the next is added. */
worker_record *worker_line_add(loop_result *parent, const loop_result *worker, arena *arena);

void worker_lines_thin_out(watch_record *watch);

#endif
