/* Why a meter is blind, and the cure. */
#ifndef LEAKLOOP_METERS_FAULTS_H
#define LEAKLOOP_METERS_FAULTS_H

#include "base/text.h"
#include "model/reading.h"

/* For when the program's calls to `function`, whose linker name is `symbol`, miss leakloop's. */
void explain_bypass(const char *symbol, const char *function, text *explanation);

#endif
