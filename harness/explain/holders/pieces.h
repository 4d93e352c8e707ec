/* A cheap look for lost blocks, which reads little but the loop's own. What is held hangs from a
 * few blocks, such as a container's storage or the ends of a chain. What is lost comes in many
 * pieces. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_PIECES_H
#define LEAKLOOP_EXPLAIN_HOLDERS_PIECES_H

#include <stdbool.h>

/* False if none of those stacks, by their ids, keeps losing blocks. Only a whole search can prove
 * that one does. For the loop's thread, as own work, while the meters run. */
bool may_keep_losing(const bool *is_gaining);

#endif
