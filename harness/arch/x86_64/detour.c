#include "arch/detour.h"

#include "arch/patching.h"
#include "arch/x86_64/instructions.h"

#include <cpuid.h>
#include <stddef.h>
#include <string.h>

/* Half of a jump's, which leaves the rest for what the moved instructions refer to. */
enum { REACH = 1 << 30 };

/* What a place jumps to. It lies within the reach of a jump from there. */
typedef struct thunk {
    uint8_t code[32], moved[LONGEST_MOVED];
    uintptr_t within_place; /* stands in for a return address */
    detour_callback *callback;
    void (*save_and_call)(void);
} thunk;

/* Of the vector and floating-point registers, for the code below. */
HIDDEN __attribute__((used)) uint64_t detour_state_size;

/* A thunk steps over the 128 bytes that a function may use below its stack pointer, pushes its two
 * words, and calls this. To an unwinder, this has been called by the place itself. */
HIDDEN void detour_save_and_call(void);
__asm__(".pushsection .text\n"
        ".globl detour_save_and_call; .hidden detour_save_and_call\n"
        ".type detour_save_and_call, @function\n"
        "detour_save_and_call:\n"
        "  .cfi_startproc\n"
        "  endbr64\n"
        "  pushfq; push %rbp; mov %rsp, %rbp\n"
        "  .cfi_def_cfa %rbp, 168; .cfi_offset %rbp, -168\n"
        "  push 160(%rbp)\n"
        "  push %rax; push %rcx; push %rdx; push %rsi; push %rdi\n"
        "  push %r8; push %r9; push %r10; push %r11\n"
        "  mov 32(%rbp), %rax; mov %rax, 160(%rbp)\n"
        "  sub detour_state_size(%rip), %rsp; and $-64, %rsp\n"
        /* xsave leaves most of its header as it finds it. */
        "  cld; xor %eax, %eax; lea 512(%rsp), %rdi; mov $8, %ecx; rep stosq\n"
        "  mov $0xff, %eax; xor %edx, %edx; xsave64 (%rsp)\n"
        /* The program may have changed the rounding, or unmasked exceptions. */
        "  fninit; push $0x1f80; ldmxcsr (%rsp); pop %rax\n"
        "  lea -80(%rbp), %rdi; call *24(%rbp)\n"
        "  mov $0xff, %eax; xor %edx, %edx; xrstor64 (%rsp)\n"
        "  mov -8(%rbp), %rax; mov %rax, 160(%rbp)\n"
        "  lea -80(%rbp), %rsp\n"
        "  pop %r11; pop %r10; pop %r9; pop %r8\n"
        "  pop %rdi; pop %rsi; pop %rdx; pop %rcx; pop %rax\n"
        "  leave; popfq; ret\n"
        "  .cfi_endproc\n"
        ".size detour_save_and_call, . - detour_save_and_call\n"
        ".popsection");

const char *detours_prepare(void) {
    enum { STATE_LEAF = 0xd };
    unsigned unused, size, features;
    if (!__get_cpuid(1, &unused, &unused, &features, &unused) || !(features & bit_OSXSAVE) ||
        !__get_cpuid_count(STATE_LEAF, 0, &unused, &size, &unused, &unused)) {
        return "this processor has no xsave";
    }
    detour_state_size = size;
    return instructions_prepare() ? NULL : "Zydis is not installed (Debian: libzydis4.0)";
}

static uint8_t *add_code(uint8_t *at, const char *code, size_t size) {
    return (uint8_t *)memcpy(at, code, size) + size;
}

static uint8_t *add_with_operand(uint8_t *at, const char opcode[2], const void *operand) {
    at = add_code(at, opcode, 2);
    int32_t distance = (int32_t)((const uint8_t *)operand - (at + sizeof distance));
    return add_code(at, (const char *)&distance, sizeof distance);
}

static bool fill(thunk *thunk, window window, detour_callback *callback) {
    static const char step_down[] = "\x48\x8d\x64\x24\x80", push[] = "\xff\x35",
                      call[] = "\xff\x15", step_up[] = "\x48\x8d\xa4\x24\x90\x00\x00\x00";
    *thunk = (struct thunk){.within_place = window.start + 1,
                            .callback = callback,
                            .save_and_call = detour_save_and_call};
    uint8_t *at = add_code(thunk->code, step_down, sizeof step_down - 1);
    at = add_with_operand(at, push, &thunk->within_place);
    at = add_with_operand(at, push, &thunk->callback);
    at = add_with_operand(at, call, &thunk->save_and_call);
    at = add_code(at, step_up, sizeof step_up - 1);
    enum { NOP = 0x90 };
    memset(at, NOP, (size_t)(thunk->moved - at));
    return window_move(window, thunk->moved);
}

const char *detour_add(function_entry place, detour_callback *callback) {
    window window = window_at(place);
    if (!window.start) {
        return NO_ROOM_FOR_JUMP;
    }
    thunk *thunk = map_near(window.start, sizeof *thunk, REACH);
    if (!thunk || !fill(thunk, window, callback)) {
        return NO_ADDRESS_NEARBY;
    }
    uint8_t jump[JUMP_SIZE];
    make_jump(jump, window.start, (uintptr_t)thunk);
    return install_thunk(thunk, sizeof *thunk, window.start, jump, sizeof jump);
}
