/* Finds where the calls of a function begin in a file, inlined ones too. */
#ifndef LEAKLOOP_DRIVERS_WATCH_ENTRIES_H
#define LEAKLOOP_DRIVERS_WATCH_ENTRIES_H

#include "base/function_entry.h"

#include <stdbool.h>

/* Gives offsets in the file, perhaps one several times. Inlined calls are known only from debug
 * information, all of which has to be read for them. */
void entries_find(const char *path, const char *wanted, bool with_inlined,
                  void (*visit)(function_entry entry, void *context), void *context);

#endif
