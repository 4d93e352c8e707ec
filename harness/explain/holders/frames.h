/* The calls on a stack whose thread may be running. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_FRAMES_H
#define LEAKLOOP_EXPLAIN_HOLDERS_FRAMES_H

#include "base/memory.h"
#include "explain/holders/others.h"

typedef struct thread_frame {
    call_frame call;
    uintptr_t top;   /* 0 if unknown */
    pid_t thread;    /* 0 for the loop's */
    bool is_guessed; /* from return addresses alone, so it may have returned already */
    bool has_unread; /* a pointer variable is in a register that could not be read */
    size_t first_root, past_roots;
} thread_frame;

typedef LIST(thread_frame) frame_list;

/* Adds as many as it can, innermost first. The outermost call is just below the end of `stack`. */
void frames_add(frame_list *frames, memory *memory, const thread_view *thread, span stack);

#endif
