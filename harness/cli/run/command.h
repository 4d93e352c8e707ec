#ifndef LEAKLOOP_CLI_RUN_COMMAND_H
#define LEAKLOOP_CLI_RUN_COMMAND_H

#include "cli/support/flags.h"

/* `leakloop run` */
subcommand run_command;

#endif
