#include "arch/code.h"

#include "arch/aarch64/instructions.h"

uintptr_t code_called_before(uintptr_t return_address, uintptr_t start) {
    uintptr_t call = return_address - INSTRUCTION_SIZE;
    bool is_direct = call >= start && call % INSTRUCTION_SIZE == 0 && is_call(instruction_at(call));
    return is_direct ? branch_target(call) : 0;
}

/* It is hardly ever needed: a callee that has saved its return address has saved this beside it. */
uintptr_t code_frame_pointer(const call_frame *frame, const frame_rule *rule) {
    (void)frame;
    (void)rule;
    return 0;
}

/* The kernel's own code for that has no table. */
bool code_returns_from_signal(uintptr_t address) {
    static const instruction ask_for_sigreturn = 0xd2801168, system_call = 0xd4000001;
    return address % INSTRUCTION_SIZE == 0 && instruction_at(address) == ask_for_sigreturn &&
           instruction_at(address + INSTRUCTION_SIZE) == system_call;
}

uintptr_t code_end_of_empty_function(uintptr_t start) {
    uintptr_t last = start + (is_landing_pad(instruction_at(start)) ? INSTRUCTION_SIZE : 0);
    return is_return(instruction_at(last)) ? last + INSTRUCTION_SIZE : 0;
}
