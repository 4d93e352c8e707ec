/* Tells from the loop's own blocks whether the older ones are worth reading. What is held hangs
 * from a few blocks, such as a container's storage or the ends of a chain. What is lost comes in
 * many pieces. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_PIECES_H
#define LEAKLOOP_EXPLAIN_HOLDERS_PIECES_H

#include "explain/holders/graph.h"

/* False if none of the stacks that gain, by their ids, keeps losing blocks. `suspects` is by node.
 * It takes no lock. */
bool may_keep_losing(const graph *graph, const bool *suspects, const bool *is_gaining);

#endif
