/* The mappings that the program has made itself, in a loop or before it. */
#ifndef LEAKLOOP_HOOKS_MAPPINGS_H
#define LEAKLOOP_HOOKS_MAPPINGS_H

#include "hooks/ranges.h"

/* The program's calls wait between these two, which the rest must be called between. */
void mappings_lock(void);
void mappings_unlock(void);

/* From the lowest address up. */
void mappings_each(void (*visit)(const range *range, bool is_from_loop, void *context),
                   void *context);

/* Why some may be missing, or NULL. */
const char *mappings_gap(void);

#endif
