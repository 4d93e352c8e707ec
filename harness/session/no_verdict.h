/* The files of a loop that has no verdict yet, and of a test that has no loop. */
#ifndef LEAKLOOP_SESSION_NO_VERDICT_H
#define LEAKLOOP_SESSION_NO_VERDICT_H

#include "session/outcome.h"

/* So that a reader learns how far the loop got, should the process die. Returns false with the
 * cause in errno. */
bool unfinished_store(const outcome *outcome, const char *path);

/* Every second, and in a fast loop whenever it has doubled its length while something grows. */
bool unfinished_is_due(const outcome *outcome, double stored_at);

/* Leaves a file in the results folder for a test that ran without a loop. `options`, for its
 * labels, may be NULL. */
void unchecked_store(const char *name, const leakloop_options *options, const char *why);

#endif
