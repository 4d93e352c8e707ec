/* Has machine code call us whenever it passes a place, and go on as if it had not. No signal is
 * used and no return address changed, so the program's handlers and exceptions work as ever. Only
 * for code that no thread is running yet. */
#ifndef LEAKLOOP_ARCH_DETOUR_H
#define LEAKLOOP_ARCH_DETOUR_H

#include "arch/processor.h"
#include "base/function_entry.h"

/* The registers that a call may change, as they were at that place. */
typedef void detour_callback(const uintptr_t registers[DETOUR_REGISTERS]);

/* Both return NULL, or why they cannot work. Only the first may load a library. */
const char *detours_prepare(void);
const char *detour_add(function_entry place, detour_callback *callback);

#endif
