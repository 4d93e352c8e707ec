/* Only a lane's latest run is shown in full, so only that keeps its files. */
#ifndef LEAKLOOP_CLI_HISTORY_KEPT_FILES_H
#define LEAKLOOP_CLI_HISTORY_KEPT_FILES_H

#include "cli/history/database.h"
#include "cli/results/result_set.h"

/* A run's files and faults. */
result_set kept_files_read(database *database, int64_t run);

void kept_files_add(database *database, int64_t run, result_file file);
void kept_files_add_fault(database *database, int64_t run, result_fault fault);

#endif
