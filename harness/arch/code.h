/* What machine code tells where the unwind tables do not. The caller knows that it can be read. */
#ifndef LEAKLOOP_ARCH_CODE_H
#define LEAKLOOP_ARCH_CODE_H

#include "arch/cfi.h"

/* The function that was called by name just before `return_address`, or 0. Nothing before `start`
 * is read. */
uintptr_t code_called_before(uintptr_t return_address, uintptr_t start);

/* Works the frame pointer out from the stack pointer, by the function's prologue. 0 if it cannot.
 */
uintptr_t code_frame_pointer(const call_frame *frame, const frame_rule *rule);

/* Whether the 8 bytes there are what a signal's handler returns to, if no table says so. */
bool code_returns_from_signal(uintptr_t address);

/* The end of a function that does nothing but return, or 0 if this is none. */
uintptr_t code_end_of_empty_function(uintptr_t start);

#endif
