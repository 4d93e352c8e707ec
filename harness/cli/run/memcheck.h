/* Runs a command under Valgrind's Memcheck, and reads what it found. */
#ifndef LEAKLOOP_CLI_RUN_MEMCHECK_H
#define LEAKLOOP_CLI_RUN_MEMCHECK_H

#include "base/text.h"

/* Ends the name of each process's log in the results folder. */
#define MEMCHECK_SUFFIX ".memcheck"

typedef struct checker_findings {
    size_t errors; /* invalid accesses and the like */
    size_t losses; /* stacks whose blocks are definitely lost */
} checker_findings;

/* Returns `command` behind Valgrind, taken from `arena`. */
char **memcheck_command(char *const *command, const char *folder, const char *run_id, arena *arena);

/* Counts a log's findings and copies it to standard error. An empty log is removed. */
void memcheck_read_log(const char *path, checker_findings *findings);

#endif
