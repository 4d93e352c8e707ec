/* From the stacks that have allocated memory to the line that has to change. For the loop's thread,
 * as own work. Everything is taken from `arena`. */
#ifndef LEAKLOOP_EXPLAIN_FIX_LOCATION_H
#define LEAKLOOP_EXPLAIN_FIX_LOCATION_H

#include "explain/holder.h"
#include "stacks/symbols.h"

typedef struct fix_location {
    trace trace;
    size_t place; /* in the trace; its depth if it is empty */
    frame at;     /* that frame, or a later line of its function; all zero if there is none */
    bool evicts;  /* the code that stores it also takes old items out */
    bool only_allocates; /* what is held; the line that stores it was not found */
} fix_location;

/* The user's first frame outside the allocating wrappers, or else the best there is. */
fix_location fix_location_of_stack(const stack *stack, arena *arena);

/* The same line. Python's frames have their names already, and naming a framework's native ones is
 * slow, so that is done only if they have none of the user's, and it `may_name`. */
frame origin_of_stack(const stack *stack, bool may_name, arena *arena);

/* `site` stands in where the holder has no allocation stack. `holder` may be NULL. */
fix_location fix_location_of_holder(const holder *holder, const stack *site, arena *arena);

/* What the line calls to get its memory, or NULL if that is the allocator. */
const frame *fix_location_callee(const fix_location *location);

/* The frame below it that says most of what a library does there, or NULL. */
const frame *fix_location_inside_library(const fix_location *location);

/* The innermost frame below it that is of an extension of Python's, but no framework's, or NULL. */
const frame *fix_location_extension(const fix_location *location);

/* Whether whatever any library above it does goes through the frame, as through PyTorch or Python's
 * own modules. For one that is not the user's. */
bool frame_is_framework(const frame *frame);

/* Whether the same calls lead to both. */
bool fix_locations_have_one_caller(const fix_location *a, const fix_location *b);

/* Whether both are known and the same line, or without lines the same instruction. */
bool frames_are_one_place(const frame *a, const frame *b);
bool frames_are_one_function(const frame *a, const frame *b);

#endif
