/* Puts the path to a block into words. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_WORDING_H
#define LEAKLOOP_EXPLAIN_HOLDERS_WORDING_H

#include "explain/holders/representative.h"
#include "explain/holders/roots.h"

/* What the search has found for one site. */
typedef struct standpoint {
    const reach *reach;
    memory *memory;
    representative representative;
    const root *root;       /* NULL for a lost block */
    const char *stray_root; /* the words for what still points into a lost block, or NULL */
    bool is_weak;
} standpoint;

/* The holder is taken from `arena`; NULL when out of memory. `points_to_record` is as in members.h,
 * and may be NULL. */
const holder *wording_of(const standpoint *standpoint, bool *points_to_record, arena *arena);

#endif
