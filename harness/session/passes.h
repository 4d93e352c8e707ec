/* Graphs that pile up in a watched program's passes which are no steps, as in a validation. The
 * driver counts the passes and follows the graphs. What is found is the process's, and so outlasts
 * a tentative watch. All is own work. */
#ifndef LEAKLOOP_SESSION_PASSES_H
#define LEAKLOOP_SESSION_PASSES_H

#include "session/measurement.h"

/* While it does, every block gets a stack. */
void passes_trace(bool does);

/* Ends the tracing, which has lasted so many passes, and looks for the holder of the blocks from
 * these stacks. Returns whether it has a new one, which counts as a leak until it is settled. */
bool passes_explain(measurement *measurement, uint64_t passes, const uintptr_t *stacks_of_graphs,
                    size_t stack_count);

/* Returns the finding, if that is a leak after all. */
const loop_result *passes_settle(bool is_wasted);

bool passes_are_piling_up(void);
bool passes_have_leak(void);

/* Adds their causes to a result whose verdict is a leak. */
void passes_describe(loop_result *told, arena *arena);

#endif
