/* Which x86-64 instructions can make way for a jump, and how they read at another address. */
#ifndef LEAKLOOP_ARCH_X86_64_INSTRUCTIONS_H
#define LEAKLOOP_ARCH_X86_64_INSTRUCTIONS_H

#include "base/function_entry.h"

#include <stdbool.h>
#include <stddef.h>

enum { JUMP_SIZE = 5, LONGEST_MOVED = 96 };

typedef struct window {
    uintptr_t start, end;
} window;

/* Returns false if Zydis is not installed. */
bool instructions_prepare(void);

/* Whole instructions that run exactly when the entry does, and that nothing jumps into. Empty if
 * there are none with room for a jump. */
window window_at(function_entry place);

/* Writes code at `to` that does what the window does and goes on behind it. Returns false if some
 * address is out of reach from there. */
bool window_move(window window, uint8_t to[LONGEST_MOVED]);

/* Writes the jump that is to stand at `place`. `target` is within its reach. */
void make_jump(uint8_t jump[JUMP_SIZE], uintptr_t place, uintptr_t target);

#endif
