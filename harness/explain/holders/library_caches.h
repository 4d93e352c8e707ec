/* Native libraries' caches whose capacity is fixed, though no type declares it, and the records of
 * test frameworks. For the loop's thread, as own work. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_LIBRARY_CACHES_H
#define LEAKLOOP_EXPLAIN_HOLDERS_LIBRARY_CACHES_H

#include "explain/holders/snapshot.h"
#include "model/known_holders.h"

/* The first row of a cache in the library in which the stack allocates, or NULL. For one that is
 * known by its entries, the stack must make those. */
const known_holder *library_cache_of(const stack *stack);

/* The same, only among the rows that are known by a call. Those have tables that double, too. */
const known_holder *library_call_of(const stack *stack);

/* The row of the test framework whose records the stack makes, or NULL. It names every frame. */
const known_holder *framework_records_of(const stack *stack);

/* Whether the row does not hold if this stack grows. */
bool library_cache_is_ruled_out(const known_holder *row, const stack *stack);

/* Visits the blocks of their tables, which are known by the variable that they hang from. The
 * snapshot must have its roots. */
void library_caches_each_block(const snapshot *snapshot, void (*visit)(node_id id, void *context),
                               void *context);

/* For the stack of a thread that a pool has added, or of the mapping in which CPython keeps any new
 * thread's frames. The thread itself is counted if it should be. */
bool is_of_thread_pool(const stack *stack);

/* Whether the loader makes a thread's copy of a library's thread-local variables there. */
bool is_thread_local_storage(const stack *stack);

/* For the stack of a mapping, or of reserved room that `is_filling`. */
bool is_known_reserve(const stack *stack, bool is_filling);

#endif
