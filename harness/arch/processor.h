/* What differs between processors. Each one's header defines the same names:
 *
 *   KEPT_*             the registers that a call preserves, the frame pointer among them
 *   DWARF_*            the numbers of registers in unwind tables and debug information
 *   SIGNAL_*           where the kernel puts the interrupted registers, from a handler's frame top
 *   *_RELOCATION       the two ways in which the loader binds an imported function
 *   *_WORDS_BITS       how to share 28 bits among the distances in a frame's rule
 *   DETOUR_REGISTERS   how many general registers a call may change
 *   CALL_PUSHES_RETURN whether the return address is the top word of a frame. If not, a call leaves
 * it in the link register, and the callee saves that where it likes STORAGE_PRECEDES_DESCRIPTOR
 * whether a thread's variables lie below libc's record of the thread
 */
#ifndef LEAKLOOP_ARCH_PROCESSOR_H
#define LEAKLOOP_ARCH_PROCESSOR_H

#include "base/own_work.h"

#include <elf.h>
#include <signal.h>
#include <ucontext.h>

/* Where a frame is, as far as a walk for return addresses needs to know. */
typedef struct frame_position {
    uintptr_t code, stack_pointer, frame_pointer;
} frame_position;

/* The place among the kept registers of the one with this DWARF number, or KEPT_REGISTERS. */
static inline unsigned kept_register(uint64_t number);

/* Stores the kept registers of the function that this is inlined in, and returns where that is. */
ALWAYS_INLINE frame_position capture_registers(uintptr_t *kept);

/* The function that this is inlined in, or its caller, whichever is cheaper to find. */
ALWAYS_INLINE frame_position innermost_position(void);

/* A saved return address may be signed in its upper bits. */
static inline uintptr_t without_signature(uintptr_t return_address);

#if defined(__x86_64__)
#include "arch/x86_64/processor.h"
#elif defined(__aarch64__)
#include "arch/aarch64/processor.h"
#else
#include "arch/other/processor.h"
#endif

#endif
