/* Starts a command, and waits for it. */
#ifndef LEAKLOOP_CLI_RUN_LAUNCH_H
#define LEAKLOOP_CLI_RUN_LAUNCH_H

#include "cli/run/relay.h"
#include "cli/run/request.h"

/* `command` is the request's, perhaps behind a checker. Gives the status from waitpid(). Returns
 * false, after saying why, if the command did not start. Every signal stays blocked afterwards, so
 * that the command's end is recorded however it came. */
bool launch_and_wait(const run_request *request, char *const *command, ending *ending, text *error);

/* `cause` is an errno. */
void launch_explain(const char *program, int cause, text *error);

#endif
