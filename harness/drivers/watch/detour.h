/* Has machine code call us whenever it passes a place, and go on as if it had not. No signal is
 * used and no return address changed, so the program's handlers and exceptions work as ever. Only
 * for code that no thread is running yet. */
#ifndef LEAKLOOP_DRIVERS_WATCH_DETOUR_H
#define LEAKLOOP_DRIVERS_WATCH_DETOUR_H

#include "drivers/watch/entries.h"

/* The registers that a call may change, as they were at that place. */
enum { DETOUR_REGISTERS = 9 };
typedef void detour_callback(const uintptr_t registers[DETOUR_REGISTERS]);

/* Both return NULL, or why they cannot work. The first loads a library, and the second does not. */
const char *detours_prepare(void);
const char *detour_add(function_entry place, detour_callback *callback);

#endif
