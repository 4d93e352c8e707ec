/* A watched program's DataLoader workers each leave a result. This makes those part of the result
 * of the process that they worked for; docs/contributing/verdict.md has the rules. */
#ifndef LEAKLOOP_CLI_RUN_WORKERS_H
#define LEAKLOOP_CLI_RUN_WORKERS_H

#include "base/pages.h"

#include <jansson.h>

/* `workers` is an array of results, in the order in which they began. It may change those too. */
void workers_fold_into(json_t *parent, json_t *workers, arena *arena);

#endif
