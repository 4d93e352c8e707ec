/* The peaks of a watched process, with the phase in which each came and the lines that made it.
 * They are the process's, and so begin before its first step. */
#ifndef LEAKLOOP_SESSION_HIGH_WATER_H
#define LEAKLOOP_SESSION_HIGH_WATER_H

#include "hooks/heap/profile.h"
#include "session/outcome.h"

typedef struct phase {
    uint64_t step; /* how many have been taken */
    bool is_in_passes;
} phase;

/* A lower step than before is that of a new watch. */
void phase_set(phase phase);
phase phase_now(void);

typedef struct memory_moment {
    phase phase;
    line_share lines[LINES_LISTED];
} memory_moment;

/* For any thread, as own work. With `request` bytes just taken, whether memory is at a new high. */
bool high_water_note(size_t request);

/* Has the next high noted before the heap has gained so much more. */
void high_water_note_within(uint64_t bytes);

/* For memory that is not the heap's. Call it now and then. */
void high_water_note_resident(void);

void high_water_note_pool(const char *name, int64_t peak);

/* With `may_name`, native lines are named too. */
memory_use describe_moment(const memory_moment *moment, bool may_name, arena *arena);
void describe_peaks(watch_record *told, const outcome *outcome, arena *arena);

#endif
