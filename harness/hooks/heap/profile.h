/* Which lines the heap's live memory comes from, estimated from a sample of its blocks. It runs for
 * the whole life of a watched process, and so also knows what was there before the first step. */
#ifndef LEAKLOOP_HOOKS_HEAP_PROFILE_H
#define LEAKLOOP_HOOKS_HEAP_PROFILE_H

#include "base/own_work.h"
#include "stacks/stacks.h"

typedef enum allocation_event {
    ALLOCATION_SAMPLED,
    ALLOCATION_AT_LIMIT, /* refused, but leakloop is about to make room for it */
    ALLOCATION_REFUSED,
} allocation_event;

/* Called inside the interposed call, with no lock held. */
typedef void allocation_listener(allocation_event event, size_t size);

/* Before there is a second thread. */
void profile_start(allocation_listener *listener, bool is_python);

/* The rest is for any thread, from inside an interposed call. */

/* Counts the request down. If it returns true, enter the block. */
bool profile_wants(size_t size);
void profile_enter(const void *block, size_t size);
void profile_remove(const void *block);

void profile_tell(allocation_event event, size_t size);

/* Outside a loop no free is heard of, so this is too high until the next listing. */
int64_t profile_level(void);

typedef struct line_share {
    const stack *line; /* from lasting_line_take(); NULL past the last */
    int64_t size;
} line_share;

enum { LINES_LISTED = 8 };

/* The largest first. */
void profile_list(line_share shares[LINES_LISTED]);

/* NULL unless the block that starts there is a sample. */
const stack *profile_line_of(uintptr_t block);

#endif
