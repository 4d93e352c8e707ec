#ifndef LEAKLOOP_MODEL_VERDICT_NAMES_H
#define LEAKLOOP_MODEL_VERDICT_NAMES_H

#include <leakloop.h>

enum { RESULT_FORMAT = 1, VERDICTS = 4 };

/* As result files spell them. */
static inline const char *verdict_name(leakloop_verdict verdict) {
    static const char *const names[VERDICTS] = {"clean", "leak", "error", "inconclusive"};
    return names[verdict];
}

#endif
