/* Descriptors have no line, so one leak of them is told from another by what they refer to. */
#ifndef LEAKLOOP_CLI_REPORT_TARGETS_H
#define LEAKLOOP_CLI_REPORT_TARGETS_H

#include "base/pages.h"
#include "result/result.h"

/* Returns NULL, or a target that leaks in `now` and is of a kind that `before` lacks. */
const char *target_of_new_kind(const leak_finding *now, double iterations,
                               const leak_finding *before, arena *arena);

#endif
