/* The mappings that the program has made itself, in a loop or before it. */
#ifndef LEAKLOOP_HOOKS_MAPPINGS_H
#define LEAKLOOP_HOOKS_MAPPINGS_H

#include "hooks/ranges.h"

extern HIDDEN guarded_holdings mapping_totals;

/* What this thread has mapped, less what it has unmapped. */
int64_t mappings_bytes_here(void);

/* From the lowest address up, with `mapping_totals.guard` held. */
void mappings_each(void (*visit)(const range *range, bool is_from_loop, void *context),
                   void *context);

/* Why some may be missing, or NULL. */
const char *mappings_gap(void);

#endif
