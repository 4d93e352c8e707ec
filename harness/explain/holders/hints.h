/* The cure for a holder that the native search has found. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_HINTS_H
#define LEAKLOOP_EXPLAIN_HOLDERS_HINTS_H

#include "explain/holder.h"
#include "explain/holders/roots.h"

/* NULL where the evidence is too thin for one. `root` is NULL unless the memory is held. It also
 * tells the holder if it is a known tape. */
const char *hint_for(holder *holder, const root *root, bool is_mapping, arena *arena);

#endif
