#include "arch/code.h"

#include <string.h>

uintptr_t code_called_before(uintptr_t return_address, uintptr_t start) {
    enum { CALL = 0xe8 };
    int32_t distance;
    const uint8_t *call = (const uint8_t *)return_address - 1 - sizeof distance;
    if ((uintptr_t)call < start || *call != CALL) {
        return 0;
    }
    memcpy(&distance, call + 1, sizeof distance);
    return return_address + distance;
}

/* What the prologue takes from the stack pointer, by its first `sub $N, %rsp` or `add $-128`. */
static uintptr_t room_for_locals(uintptr_t code) {
    enum { LONGEST_PROLOGUE = 48 };
    const char *start = (const char *)cfi_function_start(code);
    for (const char *at = start;
         start && at < start + LONGEST_PROLOGUE && (uintptr_t)at + 7 <= code; at++) {
        uint32_t size;
        memcpy(&size, at + 3, sizeof size);
        if (!memcmp(at, "\x48\x81\xec", 3)) {
            return size;
        }
        if (!memcmp(at, "\x48\x83\xec", 3) || !memcmp(at, "\x48\x83\xc4\x80", 4)) {
            return (uint8_t)size;
        }
    }
    return 0;
}

uintptr_t code_frame_pointer(const call_frame *frame, const frame_rule *rule) {
    int32_t lowest_saved = 0;
    for (size_t i = 0; i < KEPT_REGISTERS; i++) {
        lowest_saved = rule->saved_at[i] < lowest_saved ? rule->saved_at[i] : lowest_saved;
    }
    return frame->stack_pointer + room_for_locals(frame->code) - lowest_saved - rule->top;
}

/* That code is libc's, and has a table. */
bool code_returns_from_signal(uintptr_t address) {
    (void)address;
    return false;
}

uintptr_t code_end_of_empty_function(uintptr_t start) {
    enum { LONGEST = 5, RETURN = 0xc3 }; /* perhaps behind an endbr64 */
    const uint8_t *last = memchr((const void *)start, RETURN, LONGEST);
    return last ? (uintptr_t)last + 1 : 0;
}
