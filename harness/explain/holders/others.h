/* What the kernel tells of the program's other threads without disturbing them. Any way to get all
 * of a thread's registers stops it, and a stop cuts a blocking write short. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_OTHERS_H
#define LEAKLOOP_EXPLAIN_HOLDERS_OTHERS_H

#include "arch/cfi.h"
#include "base/list.h"
#include "base/memory.h"

#include <sys/types.h>

/* Stands for a register that no frame has saved yet. */
enum { UNREAD_REGISTER = 1 };

typedef struct thread_view {
    pid_t id;                            /* 0 for the loop's */
    uintptr_t thread_pointer;            /* 0 if libc does not know the thread, or not yet */
    call_frame frame;                    /* all zero unless it is blocked */
    uintptr_t registers[KEPT_REGISTERS]; /* of a blocked thread, the call's six arguments */
    int64_t cpu_time;
} thread_view;

typedef LIST(thread_view) others;

/* For an empty list. Returns false if some may be missing. */
bool others_list(others *others);

/* Returns the nanoseconds that they have run since, and forgets the frames of those that did. */
int64_t others_catch_up(others *others);

/* Whether one is inside realloc, so that a block is in no record. */
bool others_are_resizing(const others *others, memory *memory);

/* In nanoseconds, or -1 once the thread has ended. 0 is the caller. */
int64_t thread_cpu_time(pid_t id);

#endif
