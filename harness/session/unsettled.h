/* A loop ends at its first leak verdict, when other things may still be growing. A leak's result
 * records those, so that a known leak hides no other. */
#ifndef LEAKLOOP_SESSION_UNSETTLED_H
#define LEAKLOOP_SESSION_UNSETTLED_H

#include "session/outcome.h"

/* Their signatures, each once and on a line of its own, by the latest assessments. */
void unsettled_list(const session *session, text *signatures);

/* Lists them for a loop with a flagged meter. A leak that the baseline knows ends the loop only
 * once all that is new beside it has been judged, so until then this takes the flags back. */
void unsettled_look_behind_known_leak(outcome *outcome);

#endif
