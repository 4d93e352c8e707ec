/* The findings of a watch, which come and go while the program runs. Each count is of samples.
 *
 *   none   -> open    a meter is flagged, and its holders show no eviction
 *   open   -> open    they are explained anew, as the run grows or another meter is flagged
 *   open   -> none    the growth has stopped or was let go, or its graph was used
 *   open   -> final   the same, but they are of a wasted graph; other findings may open beside them
 */
#ifndef LEAKLOOP_SESSION_WATCH_FINDINGS_H
#define LEAKLOOP_SESSION_WATCH_FINDINGS_H

#include "session/watching.h"

/* Those that may still be retracted, or NULL. */
finding *watch_open_findings(const outcome *outcome);

/* Judges every meter, more strictly while there are such. */
void watch_assess(outcome *outcome);

/* Before a look: lets go of what the holders once showed, where that no longer holds. */
void watch_review(watching *watching, measurement *measurement, uint64_t samples);

/* For a look at which a meter is flagged. */
bool watch_is_explanation_due(const watching *watching, const outcome *outcome, uint64_t samples);
void watch_flag(watching *watching, measurement *measurement, uint64_t samples);

/* For open findings. The first says whether most of their memory is gone. */
bool watch_is_released(const watching *watching, const outcome *outcome);
void watch_retract(watching *watching, measurement *measurement);

#endif
