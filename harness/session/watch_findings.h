/* The findings of a watch, which come and go while the program runs.
 *
 *   none   -> open    a meter is flagged, and its holders show no eviction
 *   open   -> open    they are explained anew, as the run grows or another meter is flagged
 *   open   -> none    the growth has stopped or was let go, or its graph was used
 *   open   -> final   the same, but they are of a wasted graph; other findings may open beside them
 */
#ifndef LEAKLOOP_SESSION_WATCH_FINDINGS_H
#define LEAKLOOP_SESSION_WATCH_FINDINGS_H

#include "session/watching.h"

/* Before a look: lets go of what the holders once showed, where that no longer holds. */
void watch_review(measurement *measurement);

/* For a look at which a meter is flagged. */
bool watch_is_explanation_due(const measurement *measurement);

/* By the assessments at the end of a look, and by those at the end of the run. */
void watch_update_findings(measurement *measurement);
void watch_close_findings(measurement *measurement);

#endif
