/* Causes in words, for people. */
#ifndef LEAKLOOP_SESSION_CAUSE_TEXT_H
#define LEAKLOOP_SESSION_CAUSE_TEXT_H

#include "session/outcome.h"

enum { MOST_CALLERS = 3 };

/* Adds indented lines. */
void cause_text_add(text *out, const cause *cause, const outcome *outcome);

/* Its place and its source, or else its function. */
void cause_text_add_line(text *out, const frame *frame);

/* Such as "memory runs out in 3 hours at this pace". Adds nothing if there is no telling. */
void cause_text_add_pace(text *out, const cause *cause, const outcome *outcome);

/* The user's frames above the line to change. Returns how many. */
size_t cause_callers(const cause *cause, const frame *callers[MOST_CALLERS]);

/* The line that most of the memory comes from, or NULL if that says nothing new. */
const frame *cause_origin(const cause *cause);

#endif
