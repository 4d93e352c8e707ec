/* Proves that nothing leads to some blocks, by reading all else that the process has. That takes
 * time for every byte, and memory only for the graph. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_LOSSES_H
#define LEAKLOOP_EXPLAIN_HOLDERS_LOSSES_H

#include "explain/holders/snapshot.h"

/* Whether the suspects that are left are still worth reading on for. */
typedef bool loss_test(const bool *suspects, void *context);

/* `suspects` is by node, and loses those that turn out to be held. If the rest are lost they get
 * `is_lost`. Returns why they may be held all the same, or NULL, also if they have ceased to
 * matter. `matters` may be NULL. */
const char *losses_confirm(snapshot *snapshot, bool *suspects, loss_test *matters, void *context);

#endif
