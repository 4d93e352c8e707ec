/* Gives the program each signal once, as if we were not there. It shares our process group, so it
 * keeps the terminal, and what is sent to the group reaches it by itself. The rest is passed on. */
#ifndef LEAKLOOP_CLI_RUN_RELAY_H
#define LEAKLOOP_CLI_RUN_RELAY_H

#include "cli/run/witness.h"

typedef struct ending {
    int status;       /* from waitpid() */
    int cancelled_by; /* a signal that asked the run to end, or 0 */
    pid_t pid;
    bool has_kill_for_memory; /* the kernel has made one meanwhile, anywhere on the machine */
} ending;

/* As a scheduler does when the time is up. A shell passes the signal on as a status. */
bool ending_is_stop(ending ending);

/* Every signal must be blocked. `remind` may be NULL. It is called once, after a while. */
ending relay_until_exit(pid_t program, const witness *witness, void (*remind)(void));

#endif
