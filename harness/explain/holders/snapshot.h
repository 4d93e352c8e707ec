/* The pointers among the loop's blocks, read once in a pause for all that ask. The program's other
 * threads are never stopped for this. For the loop's thread, as own work, while the meters run. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_SNAPSHOT_H
#define LEAKLOOP_EXPLAIN_HOLDERS_SNAPSHOT_H

#include "explain/holders/roots.h"

#define NO_MEMORY_FOR_SEARCH "there was no memory, or no address space, left for the search"

typedef struct snapshot {
    graph graph;
    roots roots;
    others others; /* as they were when the graph was read */
    bool has_roots;
    bool is_blurred; /* another thread has run between that and the roots */
    const char *gap; /* why pointers may be missing, or NULL */
} snapshot;

/* Takes one if there is none. It has the loop's blocks and mappings, or else a gap. */
snapshot *snapshot_current(void);

/* Call before the program goes on. */
void snapshot_drop(void);

/* Why this process's roots can never be found, or NULL. */
const char *snapshot_why_no_roots(void);

/* Both return false, with a gap, if they fail. The second takes over nodes that the graph lacks,
 * and reads it all anew. */
bool snapshot_find_roots(snapshot *snapshot);
bool snapshot_extend(snapshot *snapshot, node_list *added);

#endif
