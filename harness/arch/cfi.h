/* How to get from a frame to its caller's, read straight from the loaded files' unwind tables. It
 * takes no lock and loads no library, so unlike libunwind and libgcc it works inside any malloc. It
 * knows what compilers emit for x86-64 and 64-bit Arm. */
#ifndef LEAKLOOP_ARCH_CFI_H
#define LEAKLOOP_ARCH_CFI_H

#include "arch/processor.h"

/* A frame's top is the stack pointer before the call that made it. */
typedef struct frame_rule {
    bool uses_frame_pointer; /* `top` counts from that, and otherwise from the stack pointer */
    bool keeps_link; /* its top word is the link register of the code that it has interrupted */
    int32_t top;
    int32_t return_at; /* from the top; 0 while the return address is in the link register */
    int32_t saved_at[KEPT_REGISTERS]; /* from the top; 0 if the register is unchanged */
} frame_rule;

typedef enum frame_kind {
    FRAME_OUTERMOST,
    FRAME_ORDINARY,
    FRAME_REALIGNED, /* its top is stored at `top` from the frame pointer, which points to the
                        caller's */
    FRAME_OF_SIGNAL, /* the kernel's, below a handler */
    FRAME_UNKNOWN,   /* without a table that can be read, as in code that a JIT has made */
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
    uintptr_t link; /* 0 if unknown, as it is after any call */
} call_frame;

/* Turns `frame` into its caller's. It reads only between the stack pointer and `stack_end`. */
bool cfi_step(call_frame *frame, const frame_rule *rule, uintptr_t stack_end);

/* For a frame that is known only by a return address into it. Its stack pointer starts just above
 * that word, and `below` is the word beneath. Returns false if they cannot belong together. */
bool cfi_place_by_return(call_frame *frame, uintptr_t below);

/* The frame of the function that this is inlined in. */
ALWAYS_INLINE void cfi_capture(call_frame *frame) {
    *frame = (call_frame){0};
    frame_position here = capture_registers(frame->kept);
    frame->code = here.code;
    frame->stack_pointer = here.stack_pointer;
}

#endif
