/* What a line of C or C++ does with the memory that it has allocated. A stack leads to the
 * function, and only the text tells which of its lines keeps the result. */
#ifndef LEAKLOOP_EXPLAIN_SOURCE_H
#define LEAKLOOP_EXPLAIN_SOURCE_H

#include "stacks/symbols.h"

typedef enum handing { HANDING_UNKNOWN, HANDED_TO_CALLER, NOT_HANDED_ON } handing;

/* Whether the function returns what the frame's line has got, or gives it through a parameter.
 * Where it returns `plain_bytes`, whatever is computed from that counts too. */
handing source_hands_on(const frame *frame, bool plain_bytes);

/* How the frame's line may get something that has to be released. A status is no such result. */
typedef enum receipt { NO_RECEIPT, AS_RESULT = 1, AS_ARGUMENT = 2 } receipt;
receipt source_receipt(const frame *frame);

/* A call is to `append`, `push` or the like, or passes the address. */
typedef enum store_form { BY_VERB = 1, BY_ADDRESS = 2, BY_ASSIGNMENT = 4 } store_form;

/* The first line, from the frame's own to the end of its function, that stores in one of those
 * `forms` into a variable or field of that name; or 0. */
int source_store_into(const frame *frame, const char *name, unsigned forms);

/* The only line in the frame's whole file that does so by a verb, or 0. */
int source_only_store_into(const frame *frame, const char *name);

/* The last line that makes one of the variables from these frames' lines refer to another, or 0.
 * The frames are of one function, and the last is the latest. */
int source_link_among(const frame *frames, size_t count);

/* Whether both frames' statements are the same, but for where they put the result. */
bool source_calls_alike(const frame *a, const frame *b);

#endif
