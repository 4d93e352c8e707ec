/* Why a meter is blind or has lost count, and the cure. */
#ifndef LEAKLOOP_METERS_FAULTS_H
#define LEAKLOOP_METERS_FAULTS_H

#include "base/text.h"

#define NO_MEMORY_FOR_RECORDS                                                                      \
    "there is no memory left for its records. Lower the growth cap or raise `ulimit -v`"

/* For when the program's calls to `function`, whose linker name is `symbol`, miss leakloop's. */
void explain_bypass(const char *symbol, const char *function, text *explanation);

#endif
