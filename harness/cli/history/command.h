#ifndef LEAKLOOP_CLI_HISTORY_COMMAND_H
#define LEAKLOOP_CLI_HISTORY_COMMAND_H

#include "cli/support/flags.h"

/* `leakloop history` */
subcommand history_command;

#endif
