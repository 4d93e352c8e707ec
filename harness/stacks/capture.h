/* The calling thread's stack as it is walked, which is more than a coroutine or a small thread may
 * have room for. For any thread, from inside any interposed call. */
#ifndef LEAKLOOP_STACKS_CAPTURE_H
#define LEAKLOOP_STACKS_CAPTURE_H

#include "base/lock.h"
#include "stacks/python_frames.h"

enum { MAX_DEPTH = 64, MAX_PYTHON_DEPTH = 128 };

typedef struct capture {
    void *addresses[MAX_DEPTH];
    size_t depth;
    python_call calls[MAX_PYTHON_DEPTH];
    size_t call_count;
    uint64_t hash; /* stands for the whole stack: 64 bits are ample for so few */
    /* For whoever keeps it to fill in. */
    location frames[MAX_DEPTH];
    const frame *python_frames[MAX_PYTHON_DEPTH];
} capture;

/* Held while a stack is kept, which names its Python frames. */
extern HIDDEN lock keeping_stacks;

/* Returns NULL when out of memory. */
capture *capture_take(void);
void capture_return(capture *used);

#endif
