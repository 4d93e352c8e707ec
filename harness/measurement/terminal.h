/* What a loop writes on standard error. */
#ifndef LEAKLOOP_MEASUREMENT_TERMINAL_H
#define LEAKLOOP_MEASUREMENT_TERMINAL_H

#include "measurement/outcome.h"

/* Starts as {0}. */
typedef struct progress {
    double shown_at;
    size_t width; /* of the line that is on the screen */
} progress;

/* Redraws one line, now and then, once the loop has proved slow. Does nothing in a pipe. */
void terminal_progress(progress *progress, const outcome *outcome);

void terminal_report(progress *progress, const outcome *outcome);

#endif
