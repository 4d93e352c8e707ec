#ifndef LEAKLOOP_CLI_RUN_SUMMARY_TEXT_H
#define LEAKLOOP_CLI_RUN_SUMMARY_TEXT_H

#include "cli/run/summary.h"

/* A line for each cause, and for all else that is not plainly clean, and then the totals. `folder`
 * is NULL if the results are not kept. */
void summary_print(summary *summary, const char *folder);

#endif
