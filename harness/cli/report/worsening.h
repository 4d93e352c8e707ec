/* Whether a leak is the one that an earlier run had. */
#ifndef LEAKLOOP_CLI_REPORT_WORSENING_H
#define LEAKLOOP_CLI_REPORT_WORSENING_H

#include "base/pages.h"
#include "cli/results/result.h"

/* Both loops leak. Returns NULL, or in what way `now` is clearly worse. */
const char *worsening(const loop_result *now, const loop_result *before, arena *arena);

/* Returns NULL, or a meter that leaked in `before` and that `now` did not measure. */
const char *unmeasured_leak(const loop_result *now, const loop_result *before);

/* Whether a leak reached the cap, or ended a quick loop, before another could be convicted. */
bool was_cut_short(const loop_result *loop);

#endif
