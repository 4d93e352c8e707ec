/* What asked, and what held the memory, when a watched process last ran short of it. All is own
 * work, on one thread at a time. */
#ifndef LEAKLOOP_SESSION_SHORTAGE_H
#define LEAKLOOP_SESSION_SHORTAGE_H

#include "session/high_water.h"

typedef struct request {
    const char *pool;       /* NULL for the host's memory */
    uint64_t bytes;         /* 0 if unknown */
    allocation_event event; /* ALLOCATION_SAMPLED for one that is granted */
    uint64_t room;          /* beside that */
    const stack *line;      /* that has asked, or NULL */
    frame at;               /* the same from Python, or all zero */
} request;

/* Whether the kernel may soon kill the process, and that is news. It then gives the room that is
 * left beside a request which has just been granted. For any thread. */
bool shortage_is_near(request *granted);

/* `outcome` is the watch's, or NULL. Returns whether it is worth telling again. */
bool shortage_note(request request, const outcome *outcome);

/* A variable that holds much of the memory, the largest first. These take the place of the lines.
 * It gets the line of the block that starts at `block`. A `holder` of NULL begins the list anew. */
void shortage_add_holder(const char *holder, int64_t bytes, uintptr_t block);

/* Whether one has been noted that has not been asked about yet. */
bool shortage_take_news(void);

void shortage_note_step(void);

/* Under a limit on address space, a watch may have to end before memory runs out. */
void shortage_note_end(const outcome *outcome);

/* Nothing is refused then: the kernel ends the process. */
bool shortage_may_kill(void);

/* A request has been refused, and no step has followed. */
bool shortage_stands(void);

/* NULL if there has been none. */
memory_use *describe_shortage(arena *arena);

#endif
