#ifndef LEAKLOOP_CLI_RUN_COMMAND_H
#define LEAKLOOP_CLI_RUN_COMMAND_H

#include "cli/support/flags.h"

/* `leakloop run` and `leakloop watch`, by argv[0] */
int run_command(int argc, char **argv, arena *arena, text *error);

/* `leakloop exec COMMAND...` becomes COMMAND, in the environment that `run` gives it. It serves
 * `pytest --leakloop`, which keeps its own exit status, and is not a public name. */
subcommand exec_command;

#endif
