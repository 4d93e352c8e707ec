/* A copy of the process whose memory stands still while the program goes on. It is not made by
 * fork(), so no handler runs, no SIGCHLD is sent and wait() does not see it. It has no descriptors
 * of its own, and dies with the thread that made it. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_REPLICA_H
#define LEAKLOOP_EXPLAIN_HOLDERS_REPLICA_H

#include "base/memory.h"

/* Starts as {0}. */
typedef struct replica {
    pid_t id;
    struct errand *errand;
} replica;

/* Whether the program could come to no harm by one. */
bool replica_is_safe(void);

/* The replica calls `task` on its own copy of `job`. The task must take no lock, and so must not
 * call malloc. Returns false if the kernel refuses. End it in either case. */
bool replica_begin(replica *replica, void (*task)(void *job), const void *job, size_t size);

/* Waits for the task and reads back its job. Close `memory`, the replica's, in either case. */
bool replica_await(const replica *replica, memory *memory, void *job, size_t size);

void replica_end(replica *replica);

#endif
