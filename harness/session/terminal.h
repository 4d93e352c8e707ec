/* What a loop writes on standard error. */
#ifndef LEAKLOOP_SESSION_TERMINAL_H
#define LEAKLOOP_SESSION_TERMINAL_H

#include "result/result.h"
#include "session/outcome.h"

/* Starts as {0}. */
typedef struct progress {
    double shown_at, logged_at;
    size_t width; /* of the line that is on the screen */
} progress;

/* Once the loop has proved slow, redraws one line now and then, or adds a line to a log. */
void terminal_progress(progress *progress, const outcome *outcome);

void terminal_report(progress *progress, const outcome *outcome, const loop_result *result,
                     bool with_details);

/* For a watch that goes on. */
void terminal_report_leak(const outcome *outcome);
void terminal_report_retraction(const outcome *outcome, const char *why);

/* These three are for a watch too. */
void terminal_report_start(const outcome *outcome);
void terminal_report_passes(const outcome *outcome, const loop_result *found);
void terminal_report_shortage(const char *name);

#endif
