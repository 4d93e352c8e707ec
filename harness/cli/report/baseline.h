#ifndef LEAKLOOP_CLI_REPORT_BASELINE_H
#define LEAKLOOP_CLI_REPORT_BASELINE_H

#include "cli/report/report.h"

/* For a report that has only loops so far. Sorts their leaks into new, worse and known, finds what
 * is fixed, and compares the peaks. */
void baseline_compare(report *report, const result_set *baseline);

/* Adds its loops that `current` lacks, and what cannot be read of it. */
void baseline_add_the_rest(report *report, const result_set *current, const result_set *baseline);

/* NULL, or its first fault that makes it unfit. That its own run failed is none. */
const result_fault *baseline_fault(const result_set *baseline, const result_fault *after);

#endif
