#ifndef LEAKLOOP_CLI_RESULTS_SOURCE_PATHS_H
#define LEAKLOOP_CLI_RESULTS_SOURCE_PATHS_H

#include "result/result.h"

/* Makes the files of the user's own frames relative to the working folder where they are in it,
 * even if the loops ran in a checkout at another path. */
void source_paths_shorten(loop_result *loops, size_t count);

#endif
