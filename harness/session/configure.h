/* Works out what a loop is to do, from the caller's arguments and the environment. */
#ifndef LEAKLOOP_SESSION_CONFIGURE_H
#define LEAKLOOP_SESSION_CONFIGURE_H

#include "session/outcome.h"

/* Fills in `options` and the outcome's name, labels and plan, or decides it as an error. */
void configure(outcome *outcome, const char *name, const leakloop_options *given,
               leakloop_options *options);

#endif
