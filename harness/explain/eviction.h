/* Tells a container that the program bounds by hand from one that only grows. While it fills, only
 * the source does. */
#ifndef LEAKLOOP_EXPLAIN_EVICTION_H
#define LEAKLOOP_EXPLAIN_EVICTION_H

#include "stacks/symbols.h"

/* Whether the code around the frame's line, in C or C++, both compares a length and takes out or
 * overwrites an item of the container of that name. */
bool source_evicts_from(const frame *frame, const char *name);

#endif
