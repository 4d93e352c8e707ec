/* The arguments of `leakloop run`. */
#ifndef LEAKLOOP_CLI_RUN_REQUEST_H
#define LEAKLOOP_CLI_RUN_REQUEST_H

#include "base/text.h"

#include <stdio.h>

typedef struct run_request {
    char **command;
    bool valgrind, wants_help;
} run_request;

/* Sets each flag's variable for the command to inherit. Returns false after saying why in `error`.
 */
bool run_request_parse(int argc, char **argv, run_request *request, text *error);

void run_request_print_help(FILE *out);

#endif
