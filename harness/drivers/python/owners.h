/* Shares out the blocks of the blamed sites among Python's objects, and finds where each site's
 * memory spreads out. An object owns its own block, and whatever the loop allocated that it is the
 * first to point to: a list's items, a tensor's data and its autograd graph. */
#ifndef LEAKLOOP_DRIVERS_PYTHON_OWNERS_H
#define LEAKLOOP_DRIVERS_PYTHON_OWNERS_H

#include "drivers/python/tree.h"
#include "explain/finding.h"

typedef struct owned_bytes {
    size_t site;
    object_id owner;
    int64_t bytes;
} owned_bytes;

typedef LIST(owned_bytes) owned_list;

/* Gives them by site and then by owner, with those that the tree's notes add. `heap` may be NULL.
 * Returns false when out of memory. */
bool owners_find(tree *tree, const finding *heap, owned_list *found);

/* Starts as {0}, and may serve one tree many times. */
typedef struct weights {
    LIST(int64_t) bytes; /* at and below each object */
    LIST(object_id) involved;
} weights;

typedef struct heaviest {
    object_id last;                  /* NO_OBJECT when out of memory */
    int64_t below_first, below_last; /* on its path */
} heaviest;

/* The end of the path that most of these bytes hang from. All of their owners have a path. */
heaviest owners_heaviest(tree *tree, weights *weights, const owned_bytes *owned, size_t count,
                         uint64_t iterations);

void weights_release(weights *weights);

#endif
