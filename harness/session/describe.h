/* From what a run knows to its result. All is taken from `arena`, which says if some is missing. */
#ifndef LEAKLOOP_SESSION_DESCRIBE_H
#define LEAKLOOP_SESSION_DESCRIBE_H

#include "result/result.h"
#include "session/outcome.h"

loop_result describe(const outcome *outcome, arena *arena);

/* Only its run, name and labels. */
loop_result describe_identity(const outcome *outcome, arena *arena);

/* With its source. */
stack_frame describe_line(const frame *frame, arena *arena);

#endif
