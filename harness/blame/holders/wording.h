/* Puts the path to a block into words. */
#ifndef LEAKLOOP_BLAME_HOLDERS_WORDING_H
#define LEAKLOOP_BLAME_HOLDERS_WORDING_H

#include "blame/holders/election.h"
#include "blame/holders/roots.h"

/* `root` is NULL for a lost block. The holder is taken from `arena`; NULL when out of memory. */
const holder *wording_of(const reach *reach, const root *root, elected elected, arena *arena);

#endif
