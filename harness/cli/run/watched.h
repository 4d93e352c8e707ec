/* What the command adds to the results of `leakloop watch`. */
#ifndef LEAKLOOP_CLI_RUN_WATCHED_H
#define LEAKLOOP_CLI_RUN_WATCHED_H

#include "cli/run/deaths.h"
#include "cli/run/relay.h"

/* Gives the results of killed processes their verdicts, merges those of workers into their
 * parents', and adds the messages to `out`. It reads `deaths` for that. Returns false, with errno,
 * if one cannot be written. */
bool watched_complete(const char *folder, const char *run_id, ending ending, deaths *deaths,
                      text *out, arena *arena);

/* Removes the files by which the processes have told each other and the command. */
void watched_tidy(const char *folder, const char *run_id, arena *arena);

#endif
