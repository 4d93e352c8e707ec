#ifndef LEAKLOOP_SESSION_NOTES_H
#define LEAKLOOP_SESSION_NOTES_H

#include "session/outcome.h"

/* A line for each thing that a reader should know, and only this process can tell: why a failure
 * passes, what was not measured, and how to see more. */
void notes_add(text *out, const outcome *outcome);

#endif
