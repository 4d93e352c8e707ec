/* Finds out who holds the memory that grows at some stacks; docs/contributing/holders.md says how.
 */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_SEARCH_H
#define LEAKLOOP_EXPLAIN_HOLDERS_SEARCH_H

#include "base/pages.h"
#include "explain/holder.h"
#include "meters/meter.h"
#include "stacks/stacks.h"

typedef struct question {
    const stack *stack;
    const meter *meter;
    bool is_minor;        /* it may share the answer of a site whose blocks hang beside its own */
    const holder *holder; /* NULL if there is no telling */
    const char *note;     /* why not, or what the search may have missed; else NULL */
} question;

/* For the loop's thread, as own work, while the meters run. Answers are taken from `arena`. If it
 * `is_last` before they stop, lost blocks are struck from the record. */
void holders_search(question *questions, size_t count, bool is_last, arena *arena);

#endif
