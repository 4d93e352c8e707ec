/* Gives the program each signal once, as if we were not there. It shares our process group, so it
 * keeps the terminal, and what is sent to the group reaches it by itself. The rest is passed on. */
#ifndef LEAKLOOP_CLI_RUN_RELAY_H
#define LEAKLOOP_CLI_RUN_RELAY_H

#include "cli/run/witness.h"

typedef struct ending {
    int status;       /* from waitpid() */
    int cancelled_by; /* a signal that asked the run to end, or 0 */
} ending;

/* Every signal must be blocked. */
ending relay_until_exit(pid_t program, const witness *witness);

#endif
