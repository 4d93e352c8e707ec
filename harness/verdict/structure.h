/* What the pointers in the heap say, where counts would take hundreds of iterations or stay blind.
 */
#ifndef LEAKLOOP_VERDICT_STRUCTURE_H
#define LEAKLOOP_VERDICT_STRUCTURE_H

#include "verdict/reasons.h"
#include "verdict/schedule.h"

/* Of a block, by what leads to it. */
typedef enum reachability {
    BLOCK_HELD,     /* the program can reach it, and nothing more is known */
    BLOCK_BOUNDED,  /* only through a container with a declared bound, as far as pointers tell */
    BLOCK_OWNED,    /* the same, and reference counts prove it */
    BLOCK_IN_GRAPH, /* only through a growing autograd graph */
    BLOCK_LOST,     /* not at all */
    BLOCK_UNKNOWN,  /* no way to it was found, but not all could be searched */
    REACHABILITIES
} reachability;

/* What the last inspection found. Starts as {0}. */
typedef struct structure {
    bool has_losses, keeps_losing;
    bool has_growing_graph, has_spent_graph; /* the second once backward has been through it */
    /* These two the driver tells between inspections. A graph is wasted if it goes on growing once
     * it is spent, or is dropped without a backward. */
    bool makes_graphs, graph_is_wasted;
    /* Why there is no telling whether it keeps losing blocks, where it looks so; else NULL. */
    const char *doubt;
    uint64_t bounded_at; /* the last iteration after which a stack became bounded or ceased to be */
} structure;

/* The iterations in which some blocks were born. Starts as {0}. */
typedef struct cohorts {
    uint64_t first, last;
    bool has_third;
} cohorts;

/* `birth` is the number of iterations that had run. What the first one makes is start-up. */
void cohorts_add(cohorts *cohorts, uint64_t birth, const plan *plan);
void structure_add_losses(structure *structure, const cohorts *losses, const plan *plan,
                          uint64_t iterations);

/* The blocks of one stack. Starts as {0}. */
typedef struct stack_reachability {
    uint64_t blocks[REACHABILITIES];
    cohorts held;
} stack_reachability;

/* Some of its blocks will never be freed. */
static inline bool is_unfreeable(const stack_reachability *stack) {
    return stack->blocks[BLOCK_LOST] + stack->blocks[BLOCK_IN_GRAPH] > 0;
}

/* It makes objects for a bounded container, and several of them have long been kept elsewhere. */
bool spills(const stack_reachability *stack, uint64_t held_since, uint64_t iterations);

/* `any_spills` casts doubt on what only pointers tell, since it may belong to those objects. */
bool is_bounded(const stack_reachability *stack, bool was_bounded, bool any_spills);

/* The reason for a leak verdict, if there is one. */
reason structure_flags(const structure *structure, const plan *plan);

/* Whether it is too early to believe what the counts say. */
bool structure_defers(const structure *structure, const plan *plan, uint64_t iterations);

#endif
