#ifndef LEAKLOOP_EXPLAIN_FINDING_HOLDERS_H
#define LEAKLOOP_EXPLAIN_FINDING_HOLDERS_H

#include "explain/finding.h"

/* Gives a holder to each site that has none, or its finding a note on why not. Call it while
 * the meters still run. It searches only if some site needs it. `is_last` says that the
 * meters stop next. */
void holders_find(finding *findings, bool is_last, arena *arena);

#endif
