/* Under `ulimit -v` or `-d`, the tables of blocks take address space that the program may come to
 * need. They are then unmapped: a running loop loses count, and the block table has a gap. Each
 * function may be called inside an interposed call. */
#ifndef LEAKLOOP_HOOKS_HEAP_GIVE_WAY_H
#define LEAKLOOP_HOOKS_HEAP_GIVE_WAY_H

#include "base/own_work.h"

/* For a request of the program's that has just been refused. Returns whether to make it again. */
__attribute__((cold)) bool give_way_to(size_t size);

/* Evaluates a call that returns NULL when it is refused, perhaps twice. */
#define GIVING_WAY(size, call)                                                                     \
    (__extension__({                                                                               \
        void *granted = (call);                                                                    \
        LIKELY(granted) || !give_way_to(size) ? granted : (call);                                  \
    }))

/* The same before anything has been refused. */
void give_way_now(void);

/* A pointer into a table may be used for a few instructions, but not across a system call, unless
 * between these two. They nest. The first returns false while the tables are going. */
bool tables_hold(void);
void tables_let_go(void);

/* Lies in the pages that it describes. */
typedef struct retired_pages {
    struct retired_pages *next;
    void *start;
    size_t size;
} retired_pages;

/* For a part of a table that can no longer be found, but that a thread may have just found. */
void tables_retire(retired_pages *note, void *start, size_t size);

#endif
