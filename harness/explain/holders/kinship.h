/* A graph's leak has hundreds of sites, and an election for each would take minutes. Sites whose
 * blocks hang from the same place are kin, and can share one answer. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_KINSHIP_H
#define LEAKLOOP_EXPLAIN_HOLDERS_KINSHIP_H

#include "explain/holders/reach.h"
#include "explain/holders/voters.h"

/* Starts as {0}. */
typedef struct kinship {
    LIST(node_id) ancestors; /* by node: the first on its path that has a stack, or a lost head */
} kinship;

/* Returns false when out of memory. */
bool kinship_open(kinship *kinship, const reach *reach);
void kinship_release(kinship *kinship);

/* Equal for kin. 0 if most of the voters have no such place in common. */
uint64_t kinship_of(const kinship *kinship, const reach *reach, const voters *voters);

#endif
