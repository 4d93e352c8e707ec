/* Reads a unit's table of lines where it lies. libdw would first copy and sort every row, which for
 * CPython, built as one unit, takes a tenth of a second and 60 MiB. For guarded work (libdw.h). */
#ifndef LEAKLOOP_SYMBOLS_LINES_H
#define LEAKLOOP_SYMBOLS_LINES_H

#include "symbols/libdw.h"

/* Both return a path that may be relative to the unit's folder, or NULL. */
const char *lines_file(Dwarf_Die *unit, Dwarf_Word number);
const char *lines_find(Dwarf_Die *unit, Dwarf_Addr address, int *line);

/* For when a file closes. */
void lines_forget(void);

#endif
