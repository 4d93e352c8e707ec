#ifndef LEAKLOOP_CLI_SUPPORT_CI_LOG_H
#define LEAKLOOP_CLI_SUPPORT_CI_LOG_H

#include "base/text.h"

/* Adds lines that hold users' text, so that no CI runner takes any of it for a command. */
void ci_log_add(text *out, const char *lines);

#endif
