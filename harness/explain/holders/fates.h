/* Finds the fate of each block from the loop, without asking who holds it. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_FATES_H
#define LEAKLOOP_EXPLAIN_HOLDERS_FATES_H

#include "explain/holders/graph.h"
#include "verdict/structure.h"

/* _claims.py mirrors the last two. */
enum {
    CLAIM_HELD,      /* the program can reach it without a bounded container */
    CLAIM_CONTAINER, /* it has a declared bound, or is part of one that has */
    CLAIM_ITEM,      /* it is in one, and only those refer to it */
    CLAIM_PART,      /* only items refer to it */
    CLAIM_SPENT,     /* it holds a growing graph that backward has been through */
    CLAIM_LOST,      /* only a cycle keeps it, which no collector will free */
};

/* What a driver knows of one of its language's objects. */
typedef struct claim {
    uintptr_t address;
    uintptr_t kind;
} claim;

typedef void fate_visitor(const node *block, fate fate, void *context);

/* Starts as {0}. */
typedef struct fate_question {
    const claim *claims;
    size_t claim_count;
    /* By stack, for a watch. The older blocks are then read only if one of these may keep losing
     * blocks, and else for any block that may be lost. */
    const bool *is_gaining;
    bool knows_library_caches; /* what they keep is then bounded */
} fate_question;

/* For the loop's thread, as own work, while the meters run. It visits mappings too. A block is lost
 * only if no pointer can have been missed. Returns why the fate of some is unknown, or NULL. */
const char *fates_find(fate_question question, fate_visitor *visit, void *context);

#endif
