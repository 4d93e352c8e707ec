/* Spares a traced site the stacks of blocks that never last. A site may stand for a thousand
 * callers, and in most of them whatever is allocated is freed within the iteration. A caller that
 * comes in every iteration therefore gets one stack. After that its blocks are only counted, until
 * one outlives its iteration. For any thread, from inside an interposed call. */
#ifndef LEAKLOOP_HOOKS_HEAP_CALLERS_H
#define LEAKLOOP_HOOKS_HEAP_CALLERS_H

#include "stacks/stacks.h"

typedef uint16_t caller_id;
enum { NO_CALLER = 0 };

/* At most one is set. */
typedef struct provenance {
    stack_id stack;
    caller_id spared;
} provenance;

provenance caller_trace(const void *owner, const void *return_address, const void *frame,
                        uint64_t now);

/* `sign` is 1 for the birth of a block that was spared, and -1 for its death. `has_lasted` says
 * that it was born in an earlier iteration. */
void caller_count(caller_id id, int sign, bool has_lasted);

/* The rest is for the loop's thread. */

/* From now on, all blocks of a caller that comes only now and then count for its sample. That may
 * be the wrong stack, but what an epoch's end keeps is seen whole from the first time on. */
void callers_lend_samples(void);

void callers_forget(void);

#endif
