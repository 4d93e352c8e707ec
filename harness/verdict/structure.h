/* What the pointers in the heap say, where counts would take hundreds of iterations or stay blind.
 */
#ifndef LEAKLOOP_VERDICT_STRUCTURE_H
#define LEAKLOOP_VERDICT_STRUCTURE_H

#include "verdict/schedule.h"

/* Of a block, by what leads to it. */
typedef enum fate {
    FATE_HELD,    /* the program can reach it, and nothing more is known */
    FATE_BOUNDED, /* only through a container with a declared bound */
    FATE_SPENT,   /* only through a growing autograd graph that backward has been through */
    FATE_LOST,    /* not at all */
    FATES
} fate;

/* What the last inspection found. Starts as {0}. */
typedef struct structure {
    bool has_losses, keeps_losing, has_spent_graph;
    uint64_t bounded_at; /* the last iteration after which stacks were found bounded, or 0 */
} structure;

/* The iterations in which the lost blocks of one site were born. Starts as {0}. */
typedef struct losses {
    uint64_t first, last;
    bool has_third;
} losses;

/* `birth` is the number of iterations that had run. What the first one loses is start-up. */
void losses_add(losses *losses, uint64_t birth, const plan *plan);
void structure_add_losses(structure *structure, const losses *losses, const plan *plan,
                          uint64_t iterations);

/* Whether a stack, with so many blocks of each fate, has that one. */
bool stack_has_fate(const uint64_t blocks[FATES], fate fate);

/* The reason for a conviction, or NULL. */
const char *structure_convicts(const structure *structure, const plan *plan, uint64_t iterations);

/* Whether it is too early to believe what the counts say. */
bool structure_defers(const structure *structure, const plan *plan, uint64_t iterations);

#endif
