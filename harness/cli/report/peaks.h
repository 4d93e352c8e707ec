#ifndef LEAKLOOP_CLI_REPORT_PEAKS_H
#define LEAKLOOP_CLI_REPORT_PEAKS_H

#include "base/text.h"
#include "cli/report/report.h"

/* For a loop that is clean or has a known leak. A peak that has risen by more than the report's
 * margin fails, and any large change is listed. */
void peaks_compare(report *report, entry *entry, const loop_result *before);

/* Sets the report's margin from the flag's value, which may be NULL. Returns false after saying why
 * in `error`. */
bool peaks_take_margin(report *report, const char *value, bool has_baseline, text *error);

#endif
