/* Puts the path to a block into words. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_WORDING_H
#define LEAKLOOP_EXPLAIN_HOLDERS_WORDING_H

#include "explain/holders/election.h"
#include "explain/holders/roots.h"

/* `root` is NULL for a lost block. The holder is taken from `arena`; NULL when out of memory. */
const holder *wording_of(const reach *reach, const root *root, elected elected, arena *arena);

#endif
