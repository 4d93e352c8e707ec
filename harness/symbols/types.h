/* Types, as the debug information describes them. For guarded work (libdw.h). An argument that is
 * filled in may be the same as one that is read. */
#ifndef LEAKLOOP_SYMBOLS_TYPES_H
#define LEAKLOOP_SYMBOLS_TYPES_H

#include "symbols/libdw.h"
#include "symbols/query.h"

/* Of a variable, a member, an array's items or a pointer's target, past typedefs and qualifiers.
 * Returns false for void. */
bool type_of(Dwarf_Die *die, Dwarf_Die *type);

/* A reference is one too. */
bool type_is_pointer(Dwarf_Die *type);
bool type_is_record(Dwarf_Die *type);

/* Whether it is from the C++ library. */
bool type_is_standard(Dwarf_Die *type);

/* 0 if unknown. */
size_t type_size(Dwarf_Die *type);

/* An attribute of any entry; NULL if it has none. */
const char *die_string(Dwarf_Die *die, unsigned name);

/* Of any entry; "" if it has none. */
const char *die_name(Dwarf_Die *die);

/* Replaces a type that its file only declares with the definition from another, if there is one. */
void type_complete(Dwarf_Die *type);

/* The member or base class that could hold a pointer at `offset`, and where that starts. */
bool type_member_at(Dwarf_Die *record, size_t offset, Dwarf_Die *member, size_t *start);

/* Of the global, static or thread-local whose symbol has this last name, address and size. */
bool type_of_global(Dwfl_Module *module, const char *name, uintptr_t address, size_t size,
                    Dwarf_Die *type);

/* Of the global or static whose symbol has this address and size. */
bool global_declaration(Dwarf *dwarf, uintptr_t address, size_t size, Dwarf_Die *variable);

/* For an answer. The type can be had back until types_forget(), which is for when a file closes. */
type_id type_keep(const Dwarf_Die *type);
bool type_recall(type_id id, Dwarf_Die *type);
void types_forget(void);

#endif
