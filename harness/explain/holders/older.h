/* Brings into a snapshot the blocks from before the loop that a path may lead through: all of them
 * where they are few, and else those that lead to the blocks in question, one step at a time. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_OLDER_H
#define LEAKLOOP_EXPLAIN_HOLDERS_OLDER_H

#include "explain/holders/snapshot.h"

/* Starts as {0}. */
typedef struct older_blocks {
    unsigned steps;
    bool is_last; /* no more are to be had */
    bool has_all; /* that are live */
} older_blocks;

/* `wanted` is by node, and is used up; with NULL they are added only if they are few. Only one that
 * `lacks_path` gets them all when the steps run out. Node ids change. Returns false if the snapshot
 * has become useless. */
bool older_blocks_add(older_blocks *older, snapshot *snapshot, bool *wanted, bool lacks_path);

/* As many as there is room for, in one go. */
bool older_blocks_add_all(older_blocks *older, snapshot *snapshot);

#endif
