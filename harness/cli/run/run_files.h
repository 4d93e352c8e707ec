#ifndef LEAKLOOP_CLI_RUN_RUN_FILES_H
#define LEAKLOOP_CLI_RUN_RUN_FILES_H

#include "cli/support/flags.h"

/* The paths of the files that one run has left in the folder, in order. Returns false with the
 * cause in errno. */
bool run_files_list(const char *folder, const char *run_id, words *paths, arena *arena);

#endif
