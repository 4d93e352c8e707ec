#ifndef LEAKLOOP_MODEL_VERDICT_NAMES_H
#define LEAKLOOP_MODEL_VERDICT_NAMES_H

#include <leakloop.h>

enum { RESULT_FORMAT = 1, VERDICTS = 4 };

/* As result files spell them. */
const char *verdict_name(leakloop_verdict verdict);

/* What a clean verdict from a quick loop rules out. */
#define QUICK_PROMISE "only growth in every iteration"

/* Higher for a worse verdict. The library exports it for the Python package. */
__attribute__((visibility("default"))) int leakloop_verdict_rank(leakloop_verdict verdict);

leakloop_verdict worse_verdict(leakloop_verdict a, leakloop_verdict b);

/* Of a meter that counts bytes: whether its peak is memory that a step needs. */
bool meter_has_peak(const char *name);

#endif
