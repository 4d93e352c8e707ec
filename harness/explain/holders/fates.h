/* Finds the fate of each block from the loop, without asking who holds it. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_FATES_H
#define LEAKLOOP_EXPLAIN_HOLDERS_FATES_H

#include "explain/holders/graph.h"
#include "verdict/structure.h"

/* _claims.py mirrors these. */
enum {
    CLAIM_HELD,      /* the program can reach it without a bounded container */
    CLAIM_CONTAINER, /* it has a declared bound, or is part of one that has */
    CLAIM_ITEM,      /* only those refer to it */
    CLAIM_SPENT,     /* it holds a growing graph that backward has been through */
    CLAIM_LOST,      /* it is in a cycle that no collector sees, and nothing else refers to it */
};

/* What a driver knows of one of its language's objects. */
typedef struct claim {
    uintptr_t address;
    uintptr_t kind;
} claim;

typedef void fate_visitor(const node *block, fate fate, void *context);

/* For the loop's thread, as own work, while the meters run. A block is lost only if no pointer can
 * have been missed. It visits nothing where the process cannot be searched. */
void fates_find(const claim *claims, size_t claim_count, fate_visitor *visit, void *context);

#endif
