#ifndef LEAKLOOP_MODEL_VERDICT_NAMES_H
#define LEAKLOOP_MODEL_VERDICT_NAMES_H

#include <leakloop.h>

enum { RESULT_FORMAT = 1, VERDICTS = 4 };

/* As result files spell them. */
const char *verdict_name(leakloop_verdict verdict);

/* What follows the rate of a finding with this reason. May be empty. */
const char *finding_manner(const char *reason);

/* What a clean verdict from a quick loop rules out. */
#define QUICK_PROMISE "only growth in every iteration"

/* Higher for a worse verdict. The library exports it for the Python package. */
__attribute__((visibility("default"))) int leakloop_verdict_rank(leakloop_verdict verdict);

leakloop_verdict worse_verdict(leakloop_verdict a, leakloop_verdict b);

/* A finding with this reason has the bytes at the peak in place of a rate. */
#define PEAK_REASON "peak"

/* After a meter's name, among what is unsettled beside a leak. */
#define OVER_PEAK_LIMIT " is over the limit of its peak, even without the leak"

/* Of a meter that counts bytes: whether its peak is memory that a step needs. */
bool meter_has_peak(const char *name);

#endif
