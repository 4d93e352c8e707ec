/* What a watched process does when its heap's profile reports: it notes new peaks, says when memory
 * runs short, and follows its parent's steps. Unlike all else, this runs inside an interposed call,
 * since there may be no later chance. */
#ifndef LEAKLOOP_DRIVERS_WATCH_ALLOCATIONS_H
#define LEAKLOOP_DRIVERS_WATCH_ALLOCATIONS_H

#include "session/measurement.h"
#include "session/shortage.h"

/* Marks the process as one whose shortage is worth a result even before its first step. */
void allocations_name_program(const char *name);

/* These five are own work, with the turn. `measurement` may be NULL. */

/* Of address space, for saying that there is none. */
void allocations_keep_spare(bool does);

void allocations_note_watch(void);
void allocations_check_room(measurement *measurement);

/* `given` is a request. */
void allocations_note_shortage(measurement *measurement, void *given);

/* Stores the latest shortage. If no more is to be added, it shows one that may kill the process. */
void allocations_report(measurement *measurement, bool is_whole);

/* For a native child. Returns whether it has been going by its parent's steps. */
bool allocations_stop_following(void);

#endif
