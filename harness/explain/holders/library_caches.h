/* Native libraries' caches whose capacity is fixed, though no type declares it. For the loop's
 * thread, as own work. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_LIBRARY_CACHES_H
#define LEAKLOOP_EXPLAIN_HOLDERS_LIBRARY_CACHES_H

#include "explain/holders/snapshot.h"

/* Whether the stack allocates in a library that has such a cache. */
bool library_caches_may_hold(const stack *stack);

/* Visits the blocks of their tables, which are known by the variable that they hang from. The
 * snapshot must have its roots. */
void library_caches_each_block(const snapshot *snapshot, void (*visit)(node_id id, void *context),
                               void *context);

#endif
