/* Keeps a running loop's result file such that a reader learns how far it got, should the process
 * die. */
#ifndef LEAKLOOP_SESSION_UNFINISHED_H
#define LEAKLOOP_SESSION_UNFINISHED_H

#include "session/outcome.h"

/* Returns false with the cause in errno. */
bool unfinished_store(const outcome *outcome, const char *path);

/* Every second, and in a fast loop whenever it has doubled its length while something grows. */
bool unfinished_is_due(const outcome *outcome, double stored_at);

#endif
