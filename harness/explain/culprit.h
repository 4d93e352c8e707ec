/* From the stacks that have allocated memory to the line that has to change. For the loop's thread,
 * as own work. Everything is taken from `arena`. */
#ifndef LEAKLOOP_EXPLAIN_CULPRIT_H
#define LEAKLOOP_EXPLAIN_CULPRIT_H

#include "explain/holder.h"
#include "stacks/symbols.h"

typedef struct culprit {
    trace trace;
    size_t place; /* in the trace; its depth if it is empty */
    frame at;     /* that frame, or a later line of its function; all zero if there is none */
    bool only_allocates; /* what is held; the line that stores it was not found */
} culprit;

/* The user's first frame outside the allocating wrappers, or else the best there is. */
culprit culprit_of_stack(const stack *stack, arena *arena);

/* The same line. Python's frames have their names already, and naming a framework's native ones is
 * slow, so that is done only if they have none of the user's, and it `may_name`. */
frame origin_of_stack(const stack *stack, bool may_name, arena *arena);

/* `site` stands in where the holder has no witness. `holder` may be NULL. */
culprit culprit_of_holder(const holder *holder, const stack *site, arena *arena);

/* What the culprit's line calls to get its memory, or NULL if that is the allocator. */
const frame *culprit_callee(const culprit *culprit);

/* The frame below it that says most of what a library does there, or NULL. */
const frame *culprit_inside_library(const culprit *culprit);

/* Whether the same calls lead to both. */
bool culprits_have_one_caller(const culprit *a, const culprit *b);

/* Whether both are known and the same line, or without lines the same instruction. */
bool frames_are_one_place(const frame *a, const frame *b);
bool frames_are_one_function(const frame *a, const frame *b);

#endif
