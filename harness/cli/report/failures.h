/* What went wrong, or went unchecked, outside the loops. */
#ifndef LEAKLOOP_CLI_REPORT_FAILURES_H
#define LEAKLOOP_CLI_REPORT_FAILURES_H

#include "cli/report/report.h"

/* Adds the set's faults, its commands that failed and its unchecked tests. Call once its loops have
 * their category: a failed command needs no error of its own only beside a loop that has failed
 * both it and the report. `lane` may be "". */
void failures_add(report *report, const result_set *set, const char *lane);

/* Whether one of the report's loops from that run is such a one. */
bool failures_are_accounted_for(const report *report, const char *run);

bool failure_is_error(const report *report, const command_outcome *outcome);

#endif
