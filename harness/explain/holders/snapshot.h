/* The pointers in the process. Its other threads are never stopped for this. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_SNAPSHOT_H
#define LEAKLOOP_EXPLAIN_HOLDERS_SNAPSHOT_H

#include "base/text.h"
#include "explain/holders/roots.h"

/* Each is for what those before it have left open. */
typedef enum look {
    LOOK_GLANCE,  /* at the loop's blocks and the few older ones that have a stack */
    LOOK_FIRST,   /* at all of them; exact unless another thread runs meanwhile */
    LOOK_REPLICA, /* exact, but without the memory that is shared or withheld from a child */
    LOOK_LAST,    /* like the first, but it bears with threads that hardly ran */
} look;

/* Starts as {0}. */
typedef struct snapshot {
    graph graph;
    roots roots;
    bool is_tentative; /* pointers may be missing that the next look can find */
    text gap;          /* why pointers may be missing that none can; else empty */
} snapshot;

/* For the loop's thread, as own work, while the meters run. Returns false if there is nothing to go
 * on. Release it in either case. */
bool snapshot_take(snapshot *snapshot, look look);
void snapshot_release(snapshot *snapshot);

#endif
