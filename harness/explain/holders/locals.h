/* Tells the local variables that are in scope from what earlier calls have left on a stack. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_LOCALS_H
#define LEAKLOOP_EXPLAIN_HOLDERS_LOCALS_H

#include "explain/holders/snapshot.h"

/* Adds a named root for each pointer in a variable that the debug information describes. */
void locals_name(snapshot *snapshot);

#endif
