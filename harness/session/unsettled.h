/* A loop ends at its first leak verdict, when other things may still be growing. A leak's result
 * records those, so that a known leak hides no other. */
#ifndef LEAKLOOP_SESSION_UNSETTLED_H
#define LEAKLOOP_SESSION_UNSETTLED_H

#include "session/meter_state.h"

/* Their signatures, each once and on a line of its own, by the latest assessments. */
void unsettled_list(const session *session, text *signatures);

#endif
