/* Included by arch/processor.h, which explains it. */
#ifndef LEAKLOOP_ARCH_X86_64_PROCESSOR_H
#define LEAKLOOP_ARCH_X86_64_PROCESSOR_H

enum { PROCESSOR_IS_KNOWN = true, CALL_PUSHES_RETURN = true, STORAGE_PRECEDES_DESCRIPTOR = true };
enum { KEPT_RBX, KEPT_FRAME_POINTER, KEPT_R12, KEPT_REGISTERS = KEPT_R12 + 4 };
enum { DWARF_FRAME_POINTER = 6, DWARF_STACK_POINTER = 7, DWARF_RETURN_ADDRESS = 16 };
enum { CALL_RELOCATION = R_X86_64_JUMP_SLOT, ADDRESS_RELOCATION = R_X86_64_GLOB_DAT };
enum { FRAME_WORDS_BITS = 18, RETURN_WORDS_BITS = 1, FRAME_POINTER_WORDS_BITS = 9 };
enum { DETOUR_REGISTERS = 9 };

enum {
    SIGNAL_CODE = offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]),
    SIGNAL_STACK_POINTER = offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP]),
    SIGNAL_FRAME_POINTER = offsetof(ucontext_t, uc_mcontext.gregs[REG_RBP]),
    SIGNAL_LINK = 0,
};

static inline unsigned kept_register(uint64_t number) {
    enum { RBX = 3, R12 = 12, R15 = 15 };
    if (number >= R12 && number <= R15) {
        return KEPT_R12 + (unsigned)(number - R12);
    }
    return number == RBX                   ? KEPT_RBX
           : number == DWARF_FRAME_POINTER ? KEPT_FRAME_POINTER
                                           : KEPT_REGISTERS;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
ALWAYS_INLINE frame_position capture_registers(uintptr_t *kept) {
    frame_position here;
    __asm__ volatile("mov %%rbx, 0(%2); mov %%rbp, 8(%2); mov %%r12, 16(%2);"
                     "mov %%r13, 24(%2); mov %%r14, 32(%2); mov %%r15, 40(%2);"
                     "mov %%rsp, %1; lea 0(%%rip), %0"
                     : "=a"(here.code), "=c"(here.stack_pointer)
                     : "D"(kept)
                     : "memory");
    here.frame_pointer = kept[KEPT_FRAME_POINTER];
    return here;
}

ALWAYS_INLINE frame_position innermost_position(void) {
    /* Asking for the frame's address makes the function keep a frame pointer. */
    const uintptr_t *frame = __builtin_frame_address(0);
    return (frame_position){(uintptr_t)__builtin_return_address(0) - 1, (uintptr_t)(frame + 2),
                            frame[0]};
}

static inline uintptr_t without_signature(uintptr_t return_address) { return return_address; }

#endif
