/* What a line of source does with the memory that it has allocated. A stack leads to the function,
 * and only the text tells which of its lines keeps the result. */
#ifndef LEAKLOOP_EXPLAIN_SOURCE_H
#define LEAKLOOP_EXPLAIN_SOURCE_H

#include "stacks/symbols.h"

typedef enum handing { HANDING_UNKNOWN, HANDED_TO_CALLER, NOT_HANDED_ON } handing;

/* Whether the function returns what the frame's line has got, or gives it through a parameter. */
handing source_hands_on(const frame *frame);

typedef struct store {
    int line;     /* 0 for none */
    bool is_call; /* to `append`, `push` or the like, and not an assignment */
} store;

/* The first statement, from the frame's own on, that stores into a variable, field or key of that
 * name.
 */
store source_store_into(const frame *frame, const char *name);

/* The last line that makes one of the variables from these frames' lines refer to another, or 0.
 * The frames are of one function, and the last is the latest. */
int source_link_among(const frame *frames, size_t count);

#endif
