/* A jump is one instruction, like any other, so one makes way for it and no decoder is needed. */
#include "arch/detour.h"

#include "arch/aarch64/instructions.h"
#include "arch/patching.h"

#include <string.h>
#include <sys/auxv.h>

enum { JUMP_REACH = 128 << 20, LINK_REGISTER = 30, REGISTER_BITS = 0x1f };

/* What a place jumps to. Its code reaches the words behind it by their distance. */
typedef struct thunk {
    instruction code[8], moved[4];
    uintptr_t within_place; /* stands in for a return address */
    detour_callback *callback;
    void (*save_and_call)(void);
    uintptr_t literal; /* for the moved instruction */
} thunk;

HIDDEN __attribute__((used)) bool detour_has_sve;

/* A thunk pushes x16, x17, `within_place` and the link register, and calls the second of these with
 * the callback in x17. To an unwinder, that has interrupted the place itself. */
extern HIDDEN const instruction detour_thunk_code[8];
HIDDEN void detour_save_and_call(void);
__asm__(".pushsection .rodata; .balign 4\n"
        ".globl detour_thunk_code; .hidden detour_thunk_code\n"
        "detour_thunk_code:\n"
        "0:stp x16, x17, [sp, -32]!\n"
        "  ldr x17, 0b + 48; stp x17, x30, [sp, 16]\n"
        "  ldr x17, 0b + 56; ldr x16, 0b + 64; blr x16\n"
        "  ldr x30, [sp, 24]; ldp x16, x17, [sp], 32\n"
        ".popsection\n"

        ".pushsection .text; .balign 4; .arch_extension sve\n"
        ".macro general_registers pair, single\n"
        "  \\pair x0, x1, [x29, 16]; \\pair x2, x3, [x29, 32]; \\pair x4, x5, [x29, 48]\n"
        "  \\pair x6, x7, [x29, 64]; \\pair x8, x9, [x29, 80]; \\pair x10, x11, [x29, 96]\n"
        "  \\pair x12, x13, [x29, 112]; \\pair x14, x15, [x29, 128]; \\single x18, [x29, 144]\n"
        ".endm\n"
        ".macro vector_registers move, kind, unit:vararg\n"
        "  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,"
        "29,30,31\n"
        "    \\move \\kind\\n, [sp, \\n\\unit]\n"
        "  .endr\n"
        ".endm\n"
        ".macro predicates move\n"
        "  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "    \\move p\\n, [x9, \\n, mul vl]\n"
        "  .endr\n"
        ".endm\n"
        ".globl detour_save_and_call; .hidden detour_save_and_call\n"
        ".type detour_save_and_call, %function\n"
        "detour_save_and_call:\n"
        "  .cfi_startproc; .cfi_return_column 32\n"
        "  .cfi_def_cfa_offset 32; .cfi_offset 32, -16; .cfi_offset 30, -8\n"
        "  hint 34\n" /* bti c */
        "  stp x29, x30, [sp, -208]!; mov x29, sp\n"
        "  .cfi_def_cfa 29, 240; .cfi_offset 29, -240\n"
        "  general_registers stp, str\n"
        /* The callback sees what the thunk has pushed in one row with the rest. */
        "  ldp x9, x10, [x29, 208]; ldr x11, [x29, 232]\n"
        "  stp x9, x10, [x29, 152]; str x11, [x29, 168]\n"
        "  mrs x9, nzcv; mrs x10, fpsr; mrs x11, fpcr\n"
        "  stp x9, x10, [x29, 176]; str x11, [x29, 192]\n"
        /* The program may have changed the rounding, or unmasked exceptions. */
        "  msr fpcr, xzr\n"
        "  adrp x9, detour_has_sve; ldrb w9, [x9, :lo12:detour_has_sve]; cbnz w9, 1f\n"

        "  sub sp, sp, 512; vector_registers str, q, *16\n"
        "  add x0, x29, 16; blr x17\n"
        "  vector_registers ldr, q, *16\n"
        "  b 2f\n"

        /* Any call may use these, and any system call clears them. */
        "1:addvl sp, sp, -3; mov x9, sp; addvl sp, sp, -32\n"
        "  vector_registers str, z, +0, mul vl\n"
        "  predicates str\n"
        "  rdffr p0.b; str p0, [x9, 16, mul vl]\n"
        "  add x0, x29, 16; blr x17\n"
        "  addvl x9, sp, 16; addvl x9, x9, 16\n"
        "  ldr p0, [x9, 16, mul vl]; wrffr p0.b\n"
        "  predicates ldr\n"
        "  vector_registers ldr, z, +0, mul vl\n"

        "2:ldp x9, x10, [x29, 176]; ldr x11, [x29, 192]\n"
        "  msr nzcv, x9; msr fpsr, x10; msr fpcr, x11\n"
        "  general_registers ldp, ldr\n"
        "  mov sp, x29; ldp x29, x30, [sp], 208\n"
        "  .cfi_def_cfa 31, 32; .cfi_restore 29\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".size detour_save_and_call, . - detour_save_and_call\n"
        ".popsection");

const char *detours_prepare(void) {
    enum { SVE = 1 << 22 }; /* which older headers lack */
    detour_has_sve = getauxval(AT_HWCAP) & SVE;
    return NULL;
}

/* An indirect call would return into code that has no unwind table. */
static bool can_move(instruction each) {
    return !is_landing_pad(each) && !is_indirect_call(each) && !loads_literal(each);
}

static bool is_jumped_to(uintptr_t address, function_entry place) {
    for (uintptr_t at = place.start; at < place.end; at += INSTRUCTION_SIZE) {
        if (branch_target(at) == address) {
            return true;
        }
    }
    return false;
}

/* An instruction that runs exactly when the entry does, or 0. */
static uintptr_t movable_at(function_entry place) {
    uintptr_t at = place.entry;
    while (!can_move(instruction_at(at))) {
        at += INSTRUCTION_SIZE;
        if (at >= place.end || is_jumped_to(at, place)) {
            return 0;
        }
    }
    return at;
}

/* Returns false if that is too far. */
static bool aim(instruction *branch, uintptr_t from, uintptr_t target) {
    distance_field field = distance_field_of(*branch);
    int64_t distance = (int64_t)(target - from) / INSTRUCTION_SIZE;
    instruction mask = ((1U << field.width) - 1) << field.shift;
    *branch = (*branch & ~mask) | ((instruction)distance << field.shift & mask);
    return signed_bits(*branch, field.shift, field.width) == distance;
}

static bool write_jump(instruction *to, uintptr_t from, uintptr_t target) {
    *to = 0x14000000;
    return aim(to, from, target);
}

static void load_first(thunk *thunk, unsigned register_number, uintptr_t value) {
    instruction distance = (instruction)((instruction *)&thunk->literal - thunk->moved);
    thunk->literal = value;
    thunk->moved[0] = 0x58000000 | distance << 5 | register_number;
}

static uintptr_t address_taken_at(uintptr_t place) {
    enum { PAGE = 4096 }; /* whatever the system's is */
    instruction each = instruction_at(place);
    int64_t distance = signed_bits(each, 5, 19) * 4 + (each >> 29 & 3);
    return each >> 31 ? (place / PAGE + distance) * PAGE : place + distance;
}

/* Writes code that does what the instruction at `place` does, and goes on behind it. */
static bool move(thunk *thunk, uintptr_t place) {
    instruction each = instruction_at(place), *to = thunk->moved;
    uintptr_t target = branch_target(place), next = place + INSTRUCTION_SIZE;
    to[0] = each;
    if (is_call(each)) {
        /* The callee returns to the original, which the unwind tables know. */
        load_first(thunk, LINK_REGISTER, next);
        next = target;
    } else if (takes_address(each)) {
        load_first(thunk, each & REGISTER_BITS, address_taken_at(place));
    } else if (target && !(aim(&to[0], (uintptr_t)&to[0], (uintptr_t)&to[2]) &&
                           write_jump(&to[2], (uintptr_t)&to[2], target))) {
        return false;
    }
    return write_jump(&to[1], (uintptr_t)&to[1], next);
}

const char *detour_add(function_entry place, detour_callback *callback) {
    uintptr_t at = movable_at(place);
    if (!at) {
        return NO_ROOM_FOR_JUMP;
    }
    instruction jump;
    /* The rest of a jump's reach is for where the moved instruction leads. */
    thunk *thunk = map_near(at, sizeof *thunk, JUMP_REACH - (1 << 20));
    if (!thunk || !move(thunk, at) || !write_jump(&jump, at, (uintptr_t)thunk)) {
        return NO_ADDRESS_NEARBY;
    }
    memcpy(thunk->code, detour_thunk_code, sizeof thunk->code);
    thunk->within_place = at + 1;
    thunk->callback = callback;
    thunk->save_and_call = detour_save_and_call;
    return install_thunk(thunk, sizeof *thunk, at, &jump, sizeof jump);
}
