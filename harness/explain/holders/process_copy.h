/* A copy of the process whose memory stands still while the program goes on. It is not made by
 * fork(), so no handler runs, no SIGCHLD is sent and wait() does not see it. It has no descriptors
 * of its own, and dies with the thread that made it. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_PROCESS_COPY_H
#define LEAKLOOP_EXPLAIN_HOLDERS_PROCESS_COPY_H

#include "base/memory.h"

/* Starts as {0}. */
typedef struct process_copy {
    pid_t id;
    struct copy_task *copy_task;
} process_copy;

/* Whether the program could come to no harm by one. */
bool process_copy_is_safe(void);

/* The copy calls `task` on its own copy of `job`. The task must take no lock, and so must not
 * call malloc. Returns false if the kernel refuses. End it in either case. */
bool process_copy_begin(process_copy *copy, void (*task)(void *job), const void *job, size_t size);

/* Waits for the task and reads back its job. Close `memory`, the copy's, in either case. */
bool process_copy_await(const process_copy *copy, memory *memory, void *job, size_t size);

void process_copy_end(process_copy *copy);

#endif
