/* Why a run is not clean, in words, where no finding speaks for itself. */
#ifndef LEAKLOOP_SESSION_EXPLANATIONS_H
#define LEAKLOOP_SESSION_EXPLANATIONS_H

#include "session/outcome.h"

/* Adds nothing for a reason whose words only the code that has met it knows. */
void explanation_add(text *words, const outcome *outcome);

#endif
