#ifndef LEAKLOOP_SESSION_PACE_H
#define LEAKLOOP_SESSION_PACE_H

#include "session/outcome.h"

/* Such as "memory runs out in 3 hours at this pace". Adds nothing if there is no telling. */
void pace_add(text *out, const cause *cause, const outcome *outcome);

#endif
