/* Lets the rest compile for a processor that nobody has described. No stack is walked there, and
 * the heap is not searched, so growth is judged but not named. */
#ifndef LEAKLOOP_ARCH_OTHER_PROCESSOR_H
#define LEAKLOOP_ARCH_OTHER_PROCESSOR_H

enum { PROCESSOR_IS_KNOWN = false, CALL_PUSHES_RETURN = true, STORAGE_PRECEDES_DESCRIPTOR = true };
enum { KEPT_FRAME_POINTER, KEPT_REGISTERS = 6 };
enum { DWARF_FRAME_POINTER = 256, DWARF_STACK_POINTER, DWARF_RETURN_ADDRESS };
enum { CALL_RELOCATION = -1, ADDRESS_RELOCATION = -2 };
enum { FRAME_WORDS_BITS = 18, RETURN_WORDS_BITS = 1, FRAME_POINTER_WORDS_BITS = 9 };
enum { DETOUR_REGISTERS = 1 };
enum { SIGNAL_CODE, SIGNAL_STACK_POINTER, SIGNAL_FRAME_POINTER, SIGNAL_LINK };

static inline unsigned kept_register(uint64_t number) {
    (void)number;
    return KEPT_REGISTERS;
}

ALWAYS_INLINE frame_position capture_registers(uintptr_t *kept) {
    (void)kept;
    return (frame_position){0};
}

ALWAYS_INLINE frame_position innermost_position(void) { return (frame_position){0}; }

static inline uintptr_t without_signature(uintptr_t return_address) { return return_address; }

#endif
