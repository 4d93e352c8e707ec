#ifndef LEAKLOOP_CLI_FORMATS_REPORT_COMMAND_H
#define LEAKLOOP_CLI_FORMATS_REPORT_COMMAND_H

#include "cli/support/flags.h"

/* `leakloop report` */
subcommand report_command;

#endif
