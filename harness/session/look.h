/* The one sequence from samples to a verdict, whatever the policy:
 *
 *   assess the counts -> inspect the heap, if due -> assess again -> list findings, or decide
 *
 * A loop ends with the first look that decides it. A watch goes on; see watching.h. */
#ifndef LEAKLOOP_SESSION_LOOK_H
#define LEAKLOOP_SESSION_LOOK_H

#include "session/measurement.h"

void look(measurement *measurement);

/* The first step alone. */
void assess_meters(outcome *outcome);

/* Decides the outcome as it stands, by the latest assessments. */
void decide_so_far(outcome *outcome);

/* Once it is decided: a watch also goes by its passes, and by memory that has run out. */
void decide_beyond_meters(outcome *outcome);

/* Decides a loop if a meter has reached its cap, which cannot wait for a look. */
void check_caps(outcome *outcome);

/* For a decided outcome: it is a leak if a meter has gone past the limit of the peak. That waits
 * for the end, so that a high peak hides no growth. */
void check_peaks(outcome *outcome);

/* Decides a loop by a graph that its driver has seen grow, and that `words` tell of. */
void report_graph(outcome *outcome, const char *words);

#endif
