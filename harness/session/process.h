/* What the measurements of one process share. For any thread. It also has the public calls for the
 * last message and the gauges. */
#ifndef LEAKLOOP_SESSION_PROCESS_H
#define LEAKLOOP_SESSION_PROCESS_H

#include "result/result.h"
#include "session/outcome.h"

/* Makes the meters this outcome's, or decides it as an error because another has them. */
void process_claim(outcome *outcome);
bool process_is_claimed_by(const outcome *outcome);
void process_release(void);

/* Keeps its message and its remarks. NULL is for a loop that had no memory to begin with. */
void process_note_end(const loop_result *result);

enum { LONGEST_MESSAGE = 4000 };

/* Makes it the one that leakloop_message() gives. */
void process_keep_message(const char *message);

/* A line for each. */
const char *process_last_remarks(void);

/* A line for each, which is equal for the same bug. */
const char *process_last_causes(void);

/* Counts up with each of those. */
uint64_t loops_ended(void);

#endif
