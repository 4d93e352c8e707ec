#ifndef LEAKLOOP_CLI_RESULTS_CAUSES_H
#define LEAKLOOP_CLI_RESULTS_CAUSES_H

#include "base/pages.h"
#include "cli/results/result.h"

/* Gives every meter that the loop accuses a cause. Where the file names none, as older ones do not,
 * they are derived from the meter's sites. */
void causes_complete(loop_result *loop, arena *arena);

/* Equal for frames on the same line or, without debug information, at the same address. */
const char *frame_identity(const stack_frame *frame, arena *arena);

#endif
