/* What the measurements of one process share. For any thread. It also has the public calls for the
 * last message and the gauges. */
#ifndef LEAKLOOP_SESSION_PROCESS_H
#define LEAKLOOP_SESSION_PROCESS_H

#include "session/outcome.h"

/* Makes the meters this outcome's, or decides it as an error because another has them. */
void process_claim(outcome *outcome);
bool process_is_claimed_by(const outcome *outcome);
void process_release(void);

void process_note_end(const char *message);

/* Counts up with each of those. */
uint64_t loops_ended(void);

#endif
