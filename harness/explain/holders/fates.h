/* Finds the fate of each block from the loop, without asking who holds it. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_FATES_H
#define LEAKLOOP_EXPLAIN_HOLDERS_FATES_H

#include "explain/holders/graph.h"
#include "verdict/structure.h"

/* What a driver knows of one of its language's objects: whatever only such objects lead to has
 * this fate. */
typedef struct claim {
    uintptr_t address;
    uintptr_t fate;
} claim;

typedef void fate_visitor(const node *block, fate fate, void *context);

/* For the loop's thread, as own work, while the meters run. A block is lost only if no pointer can
 * have been missed. It visits nothing where the process cannot be searched. */
void fates_find(const claim *claims, size_t claim_count, fate_visitor *visit, void *context);

#endif
