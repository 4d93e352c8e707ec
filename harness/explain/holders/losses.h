/* Proves that nothing leads to some blocks, by reading all else that the process has. That takes
 * time for every byte, and memory only for the graph. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_LOSSES_H
#define LEAKLOOP_EXPLAIN_HOLDERS_LOSSES_H

#include "explain/holders/graph.h"
#include "explain/holders/snapshot.h"

/* Tells from the loop's own blocks whether the older ones are worth reading. What is held hangs
 * from a few blocks, such as a container's storage or the ends of a chain. What is lost comes in
 * many pieces. */

/* False if none of the stacks that gain, by their ids, keeps losing blocks. `suspects` is by node.
 * It takes no lock. */
bool may_keep_losing(const graph *graph, const bool *suspects, const bool *is_gaining);

/* Whether the suspects that are left are still worth reading on for. */
typedef bool loss_test(const bool *suspects, void *context);

/* `suspects` is by node, and loses those that turn out to be held. If the rest are lost they get
 * `is_lost`. Returns why they may be held all the same, or NULL, also if they have ceased to
 * matter. `matters` may be NULL. */
const char *losses_confirm(snapshot *snapshot, bool *suspects, loss_test *matters, void *context);

#endif
