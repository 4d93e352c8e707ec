#ifndef LEAKLOOP_SESSION_UNCHECKED_H
#define LEAKLOOP_SESSION_UNCHECKED_H

#include <leakloop.h>

/* Leaves a file in the results folder for a test that ran without a loop. `options`, for its
 * labels, may be NULL. */
void unchecked_store(const char *name, const leakloop_options *options, const char *why);

#endif
