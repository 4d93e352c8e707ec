/* Whether a leak is the one that an earlier run had. */
#ifndef LEAKLOOP_CLI_REPORT_WORSENING_H
#define LEAKLOOP_CLI_REPORT_WORSENING_H

#include "base/pages.h"
#include "result/result.h"

/* In these two both loops leak. The first returns NULL, or in what way `now` is clearly worse; the
 * second NULL, or what is new beside the leak and has not been judged. */
const char *worsening(const loop_result *now, const loop_result *before, arena *arena);
const char *unjudged_news(const loop_result *now, const loop_result *before);

/* Returns NULL, or a meter that leaked in `before` and that `now` did not measure. */
const char *unmeasured_leak(const loop_result *now, const loop_result *before);

/* Whether it reached the cap before a rare leak could have shown. */
bool was_cut_short(const loop_result *loop);

#endif
