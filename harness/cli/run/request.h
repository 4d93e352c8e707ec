/* The arguments of `leakloop run`, `watch` and `audit`. */
#ifndef LEAKLOOP_CLI_RUN_REQUEST_H
#define LEAKLOOP_CLI_RUN_REQUEST_H

#include "cli/support/flags.h"

typedef struct run_request {
    char **command;
    bool valgrind, is_watch, is_audit, bisects, allows_inconclusive;
    words baseline;
    const char *peak_margin;
    words options; /* the flags that would run the loops alike */
} run_request;

/* Sets each flag's variable for the command to inherit. Returns false as flags_parse() does, and
 * has then still set `command`, `bisects` and the variable of the results, as far as they were
 * given. */
bool run_request_parse(int argc, char **argv, arena *arena, run_request *request, text *error);

#endif
