/* What each processor's detour needs of the system. */
#ifndef LEAKLOOP_ARCH_PATCHING_H
#define LEAKLOOP_ARCH_PATCHING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NO_ROOM_FOR_JUMP "its first instructions leave no room for a jump"
#define NO_ADDRESS_NEARBY "there is no free address near its code"

/* Writable memory less than `reach` from `code`, or NULL. */
void *map_near(uintptr_t code, size_t size, uintptr_t reach);

/* Makes what map_near() gave executable, and then writes the jump to it. Returns NULL, or why not.
 */
const char *install_thunk(void *thunk, size_t size, uintptr_t place, const void *jump,
                          size_t jump_size);

#endif
