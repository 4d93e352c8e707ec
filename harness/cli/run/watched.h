/* Completes the results that a watched command has left. */
#ifndef LEAKLOOP_CLI_RUN_WATCHED_H
#define LEAKLOOP_CLI_RUN_WATCHED_H

#include "base/text.h"

/* Leaves one for each training process, and adds their messages to `out`. Returns false, with the
 * cause in errno, if one cannot be written; its workers' results then stay. */
bool watched_complete(const char *folder, const char *run_id, text *out, arena *arena);

/* What to pass, for when there was no result at all. */
void watched_explain_no_step(text *out);

#endif
