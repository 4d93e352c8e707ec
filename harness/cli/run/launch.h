/* Starts a command with libleakloop preloaded, and waits for it. */
#ifndef LEAKLOOP_CLI_RUN_LAUNCH_H
#define LEAKLOOP_CLI_RUN_LAUNCH_H

#include "base/text.h"

/* Puts the library that was built or installed with this command first in LD_PRELOAD, and its
 * Python package first in PYTHONPATH. */
bool launch_prepare(text *error);

/* Gives the status from waitpid(). Returns false, after saying why, if the command did not start.
 */
bool launch_and_wait(char *const *command, int *status, text *error);

#endif
