/* An outcome in plain words. */
#ifndef LEAKLOOP_SESSION_MESSAGE_H
#define LEAKLOOP_SESSION_MESSAGE_H

#include "session/outcome.h"

/* The name, and the labels if there are any. */
void message_add_title(text *out, const outcome *outcome);

/* Whole lines, indented: what went wrong, the causes of growth, and what was suppressed. */
void message_add_details(text *out, const outcome *outcome);

/* The title, the verdict and the details, short enough for Check. */
void message_add_whole(text *out, const outcome *outcome);

#endif
