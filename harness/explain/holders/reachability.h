/* Finds the reachability of each block from the loop, without asking who holds it. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_REACHABILITY_H
#define LEAKLOOP_EXPLAIN_HOLDERS_REACHABILITY_H

#include "explain/holders/graph.h"
#include "verdict/structure.h"

/* _object_facts.py mirrors the last three. */
enum {
    FACT_HELD,      /* the program can reach it without a bounded container */
    FACT_CONTAINER, /* it has a declared bound, or is part of one that has */
    FACT_ITEM,      /* it is in one, and only those refer to it */
    FACT_PART,      /* only items refer to it */
    FACT_EXCUSED,   /* any of those three, for a holder that is excused whatever its items keep */
    FACT_WAITING_GRAPH, /* it holds a growing graph that backward may yet go through */
    FACT_SPENT_GRAPH,   /* one that it has been through */
    FACT_LOST,          /* only a cycle keeps it, which no collector will free */
};

/* What a driver knows of one of its language's objects. */
typedef struct object_fact {
    uintptr_t address;
    uintptr_t kind;
} object_fact;

typedef void reachability_visitor(const node *block, reachability reachability, void *context);

/* Starts as {0}. */
typedef struct reachability_question {
    const object_fact *facts;
    size_t fact_count;
    /* By stack, for a watch. The older blocks are then read only if one of these may keep losing
     * blocks, and else for any block that may be lost. */
    const bool *is_gaining;
    /* What these two keep is bounded: native caches by their variables, and entries by stack. */
    bool seeks_cache_variables;
    const bool *is_cache_entry;
    bool seeks_records; /* of a test framework, which are known without any roots */
} reachability_question;

/* For the loop's thread, as own work, while the meters run. It visits mappings too. A block is lost
 * only if no pointer can have been missed. Returns why the reachability of some is unknown, or
 * NULL. */
const char *reachability_find(reachability_question question, reachability_visitor *visit,
                              void *context);

#endif
