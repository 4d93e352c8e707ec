/* The arguments of `leakloop run` and `leakloop watch`. */
#ifndef LEAKLOOP_CLI_RUN_REQUEST_H
#define LEAKLOOP_CLI_RUN_REQUEST_H

#include "base/text.h"

typedef struct run_request {
    char **command;
    bool valgrind, is_watch;
} run_request;

/* Sets each flag's variable for the command to inherit. Returns false as flags_parse() does. */
bool run_request_parse(int argc, char **argv, arena *arena, run_request *request, text *error);

#endif
