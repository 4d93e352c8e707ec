/* The words and signs of C or C++, from one line to about the end of its function. */
#ifndef LEAKLOOP_EXPLAIN_TOKENS_H
#define LEAKLOOP_EXPLAIN_TOKENS_H

#include "base/list.h"
#include "base/text.h"
#include "stacks/symbols.h"

typedef struct token {
    const char *start;
    size_t length;
    int line;
    int depth; /* of the brackets around it; a bracket is outside itself */
    bool ends_statement;
} token;

/* Starts as {0}. */
typedef struct passage {
    text file;
    LIST(token) tokens; /* the last ends a statement */
} passage;

/* The whole file, in any language. Returns false if there is none, or it is newer than the program.
 */
bool source_read(const frame *frame, text *file);

/* Starts with the statement that the frame's line belongs to. Returns false for Python, and where
 * source_read() does. Release it in either case. */
bool passage_read(passage *passage, const frame *frame);
bool passage_read_file(passage *passage, const frame *frame);
void passage_release(passage *passage);

/* The frame's line without its indentation, from `arena`, or NULL. */
const char *source_line_of(const frame *frame, arena *arena);

bool token_is(const token *token, const char *spelling);
bool tokens_are_alike(const token *a, const token *b);
bool token_is_name(const token *token);

#endif
