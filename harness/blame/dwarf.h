/* Reads one address out of a file's debug information. */
#ifndef LEAKLOOP_BLAME_DWARF_H
#define LEAKLOOP_BLAME_DWARF_H

#include "blame/libdw.h"

enum { MAX_INLINED = 32 };

/* Each string belongs to libdw, and is NULL where unknown. */
typedef struct source_place {
    const char *function; /* may be mangled */
    const char *file;
    const char *folder; /* what a relative `file` is relative to */
    int line;
} source_place;

/* Gives the function at `offset` and those inlined there, innermost first. Returns at least 1. */
size_t dwarf_places(Dwfl_Module *module, uintptr_t offset, source_place places[MAX_INLINED]);

#endif
