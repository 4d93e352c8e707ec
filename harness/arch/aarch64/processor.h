/* Included by arch/processor.h, which explains it. */
#ifndef LEAKLOOP_ARCH_AARCH64_PROCESSOR_H
#define LEAKLOOP_ARCH_AARCH64_PROCESSOR_H

enum { PROCESSOR_IS_KNOWN = true, CALL_PUSHES_RETURN = false, STORAGE_PRECEDES_DESCRIPTOR = false };

/* Short of general registers, a compiler keeps pointers in d8 to d15. */
enum { KEPT_X19, KEPT_FRAME_POINTER = KEPT_X19 + 10, KEPT_D8, KEPT_REGISTERS = KEPT_D8 + 8 };
enum { DWARF_FRAME_POINTER = 29, DWARF_RETURN_ADDRESS = 30, DWARF_STACK_POINTER = 31 };
enum { CALL_RELOCATION = R_AARCH64_JUMP_SLOT, ADDRESS_RELOCATION = R_AARCH64_GLOB_DAT };

/* gcc saves the return address below the variables, so it is as far down as the frame is large. */
enum { FRAME_WORDS_BITS = 12, RETURN_WORDS_BITS = 11, FRAME_POINTER_WORDS_BITS = 5 };
enum { DETOUR_REGISTERS = 20 };

enum {
    SIGNAL_CODE = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.pc),
    SIGNAL_STACK_POINTER = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.sp),
    SIGNAL_FRAME_POINTER = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs[29]),
    SIGNAL_LINK = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs[30]),
};

static inline unsigned kept_register(uint64_t number) {
    enum { X19 = 19, D8 = 72, D15 = 79 };
    if (number >= X19 && number <= DWARF_FRAME_POINTER) {
        return KEPT_X19 + (unsigned)(number - X19);
    }
    return number >= D8 && number <= D15 ? KEPT_D8 + (unsigned)(number - D8) : KEPT_REGISTERS;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
ALWAYS_INLINE frame_position capture_registers(uintptr_t *kept) {
    frame_position here;
    __asm__ volatile("stp x19, x20, [%2]; stp x21, x22, [%2, 16]; stp x23, x24, [%2, 32];"
                     "stp x25, x26, [%2, 48]; stp x27, x28, [%2, 64]; str x29, [%2, 80];"
                     "stp d8, d9, [%2, 88]; stp d10, d11, [%2, 104]; stp d12, d13, [%2, 120];"
                     "stp d14, d15, [%2, 136]; mov %1, sp; adr %0, ."
                     : "=r"(here.code), "=r"(here.stack_pointer)
                     : "r"(kept)
                     : "x30", "memory");
    here.frame_pointer = kept[KEPT_FRAME_POINTER];
    return here;
}

/* No builtin gives the caller's stack pointer with every compiler. Since this is said to change the
 * link register, the function has saved that by now. */
ALWAYS_INLINE frame_position innermost_position(void) {
    frame_position here;
    __asm__ volatile("mov %2, x29; mov %1, sp; adr %0, ."
                     : "=r"(here.code), "=r"(here.stack_pointer), "=r"(here.frame_pointer)
                     :
                     : "x30");
    return here;
}

static inline uintptr_t without_signature(uintptr_t return_address) {
    register uintptr_t link __asm__("x30") = return_address;
    __asm__("hint 7" : "+r"(link)); /* xpaclri, which does nothing where nothing is signed */
    return link;
}

#endif
