/* What is mapped through libc's calls, in a loop or before it. */
#ifndef LEAKLOOP_HOOKS_MAPPINGS_H
#define LEAKLOOP_HOOKS_MAPPINGS_H

#include "hooks/ranges.h"

extern HIDDEN guarded_holdings mapping_totals;

/* For the calls that map. Either range may be empty; `began` is `ranges_next_number` from before
 * the system call. */
range mappings_new_range(const void *address, size_t length, const void *caller);
void mappings_record(range gone, uint64_t began, range added);

/* The whole mapping that starts at `address`, or an empty range. */
range mappings_starting_at(const void *address);

/* What this thread has mapped, less what it has unmapped. */
int64_t mappings_bytes_here(void);

/* Call at each sample. From then on, what is opened of the present reservations has its own origin.
 */
void mappings_note_sample(void);

/* The next three need `mapping_totals.guard` held, and go from the lowest address up. */

typedef void mapping_visitor(const range *range, bool is_from_loop, void *context);

/* The program's own. */
void mappings_each(mapping_visitor *visit, void *context);

/* The parts of reservations that mprotect() has opened. */
void mappings_each_opening(mapping_visitor *visit, void *context);

/* Those of its allocator and of own work too. */
void mappings_each_of_anyone(mapping_visitor *visit, void *context);

/* Why some may be missing, or NULL. */
const char *mappings_gap(void);

#endif
