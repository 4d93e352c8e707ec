/* How to get from a frame to its caller's, read straight from the loaded files' unwind tables. It
 * takes no lock and loads no library, so unlike libunwind and libgcc it works inside any malloc. It
 * knows what compilers emit for x86-64. */
#ifndef LEAKLOOP_STACKS_CFI_H
#define LEAKLOOP_STACKS_CFI_H

#include "base/own_work.h"

/* The registers that a call preserves. */
enum { KEPT_RBX, KEPT_RBP, KEPT_R12, KEPT_R13, KEPT_R14, KEPT_R15, KEPT_REGISTERS };

enum { DWARF_STACK_POINTER = 7 };

/* The place in that list of a register with this DWARF number, or KEPT_REGISTERS. */
unsigned cfi_kept_register(uint64_t number);

/* A frame's top is the stack pointer before the call that made it. */
typedef struct frame_rule {
    bool uses_frame_pointer; /* `top` counts from that, and otherwise from the stack pointer */
    int32_t top;
    int32_t saved_at[KEPT_REGISTERS]; /* from the top; 0 if the register is unchanged */
} frame_rule;

typedef enum frame_kind {
    FRAME_OUTERMOST,
    FRAME_ORDINARY,
    FRAME_REALIGNED, /* its top is stored at `top` from the frame pointer, which points to the
                        caller's */
    FRAME_OF_SIGNAL, /* the kernel's, below a handler */
    FRAME_UNKNOWN, /* without a table that can be read, as on Arm or in code that a JIT has made */
} frame_kind;

/* `code` is inside the current instruction. */
frame_kind cfi_describe(uintptr_t code, frame_rule *rule);

static inline bool cfi_rule_at(uintptr_t code, frame_rule *rule) {
    return cfi_describe(code, rule) == FRAME_ORDINARY;
}

/* The start of the function that holds `code`, or 0 unless its frame is an ordinary one. */
uintptr_t cfi_function_start(uintptr_t code);

typedef struct call_frame {
    uintptr_t code, stack_pointer;
    uintptr_t kept[KEPT_REGISTERS];
} call_frame;

/* Turns `frame` into its caller's. It reads only between the stack pointer and `stack_end`. */
bool cfi_step(call_frame *frame, const frame_rule *rule, uintptr_t stack_end);

/* The frame of the function that this is inlined in. */
ALWAYS_INLINE void cfi_capture(call_frame *frame) {
    *frame = (call_frame){0};
#ifdef __x86_64__
    __asm__ volatile("mov %%rsp, 8(%0); mov %%rbx, 16(%0); mov %%rbp, 24(%0); mov %%r12, 32(%0);"
                     "mov %%r13, 40(%0); mov %%r14, 48(%0); mov %%r15, 56(%0);"
                     "lea 0(%%rip), %%rax; mov %%rax, 0(%0)"
                     :
                     : "D"(frame)
                     : "rax", "memory");
#endif
}

#endif
