/* Reads one address out of a file's debug information. */
#ifndef LEAKLOOP_STACKS_DWARF_H
#define LEAKLOOP_STACKS_DWARF_H

#include "stacks/libdw.h"

enum { MAX_INLINED = 32 };

/* Each string belongs to libdw, and is NULL where unknown. */
typedef struct source_place {
    const char *function; /* may be mangled */
    const char *file;
    const char *folder; /* what a relative `file` is relative to */
    const char *makes;  /* the name of the struct, or of the pointer's target, that it returns */
    const char *takes;  /* the same for its first parameter */
    bool takes_out_pointer; /* a parameter that points to a pointer */
    bool is_lambda;
    bool is_implicit; /* such as a copy constructor that the compiler has written */
    int line;
} source_place;

/* Gives the function at `offset` and those inlined there, innermost first. Returns at least 1. */
size_t dwarf_places(Dwfl_Module *module, uintptr_t offset, source_place places[MAX_INLINED]);

/* Finds the function whose own code holds `offset`, and what the debug information calls that. */
bool dwarf_function_at(Dwfl_Module *module, uintptr_t offset, Dwarf_Die *function,
                       Dwarf_Addr *address);

#endif
