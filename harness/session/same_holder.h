/* A holder that the run or its baseline has flagged is not put to the test again. Once a loop is
 * seen to grow there, those stacks are left out of its counts, and the rest is judged as ever. At
 * the end they become a finding. */
#ifndef LEAKLOOP_SESSION_SAME_HOLDER_H
#define LEAKLOOP_SESSION_SAME_HOLDER_H

#include "session/outcome.h"

/* For each look, after the meters are assessed. Returns whether it has left anything out. */
bool same_holder_seek(outcome *outcome, const driver_knowledge *driver);

/* Whether the loop has to go on, to measure what is left out or to judge what no longer is. */
bool same_holder_needs_samples(const session *session);

/* For when the decision is final. */
void same_holder_add_findings(outcome *outcome);

/* Tells later loops, of any process of the run, what this one has flagged. */
void same_holder_note(const loop_result *result);

#endif
