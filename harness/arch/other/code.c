#include "arch/code.h"

uintptr_t code_called_before(uintptr_t return_address, uintptr_t start) {
    (void)return_address;
    (void)start;
    return 0;
}

uintptr_t code_frame_pointer(const call_frame *frame, const frame_rule *rule) {
    (void)frame;
    (void)rule;
    return 0;
}

bool code_returns_from_signal(uintptr_t address) {
    (void)address;
    return false;
}

uintptr_t code_end_of_empty_function(uintptr_t start) {
    (void)start;
    return 0;
}
