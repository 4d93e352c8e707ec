/* What it means that processes of a run died of signals. Starts as {0}. */
#ifndef LEAKLOOP_CLI_RUN_DEATHS_H
#define LEAKLOOP_CLI_RUN_DEATHS_H

#include "base/text.h"
#include "cli/results/result.h"

typedef struct deaths {
    text marks;     /* the crash_marks that the run left */
    text processes; /* those that wrote a result */
} deaths;

typedef struct death_toll {
    bool may_be_a_test; /* if the command failed, a death may be why */
    int fatal_signal;   /* killed a process that ran loops, and no test expected it; or 0 */
} death_toll;

/* Takes over the file of marks, which it removes. */
void deaths_read(deaths *deaths, const char *path);

void deaths_add_loop(deaths *deaths, const loop_result *loop);
death_toll deaths_judge(deaths *deaths);
void deaths_release(deaths *deaths);

#endif
