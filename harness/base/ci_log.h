#ifndef LEAKLOOP_BASE_CI_LOG_H
#define LEAKLOOP_BASE_CI_LOG_H

#include "base/text.h"

/* Adds lines that hold users' text, so that no CI runner takes any of it for a command. */
void ci_log_add(text *out, const char *lines);

/* Writes them so to standard error, all at once lest those of parallel tests mix, and releases
 * them.
 */
void ci_log_show(text *lines);

#endif
