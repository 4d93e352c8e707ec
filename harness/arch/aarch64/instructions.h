/* The few kinds of A64 instruction that depend on where they are. */
#ifndef LEAKLOOP_ARCH_AARCH64_INSTRUCTIONS_H
#define LEAKLOOP_ARCH_AARCH64_INSTRUCTIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef uint32_t instruction;

enum { INSTRUCTION_SIZE = sizeof(instruction) };

static inline instruction instruction_at(uintptr_t address) {
    return *(const instruction *)address;
}

static inline bool is_jump(instruction each) { return each >> 26 == 0x05; }
static inline bool is_call(instruction each) { return each >> 26 == 0x25; }
static inline bool is_return(instruction each) { return each == 0xd65f03c0; }

/* blr, and its forms that check a signature. */
static inline bool is_indirect_call(instruction each) { return (each & 0xfeff0000) == 0xd63f0000; }

/* adr and adrp. */
static inline bool takes_address(instruction each) { return (each & 0x1f000000) == 0x10000000; }
static inline bool loads_literal(instruction each) { return (each & 0x3b000000) == 0x18000000; }

/* bti, paciasp and pacibsp. Where branch targets are checked, a call through a pointer needs one.
 */
static inline bool is_landing_pad(instruction each) {
    return (each & ~0xc0U) == 0xd503241f || (each & ~0x40U) == 0xd503233f;
}

/* The bits that say how many instructions away a branch leads. */
typedef struct distance_field {
    unsigned shift, width; /* 0 wide if it is no direct branch */
} distance_field;

static inline distance_field distance_field_of(instruction each) {
    bool tests_flags = each >> 24 == 0x54, tests_zero = (each & 0x7e000000) == 0x34000000;
    bool tests_bit = (each & 0x7e000000) == 0x36000000;
    return is_jump(each) || is_call(each) ? (distance_field){0, 26}
           : tests_flags || tests_zero    ? (distance_field){5, 19}
                                          : (distance_field){5, tests_bit ? 14 : 0};
}

static inline int64_t signed_bits(instruction each, unsigned shift, unsigned width) {
    return (int64_t)((uint64_t)each << (64 - shift - width)) >> (64 - width);
}

/* Of the direct branch or call at `address`, or 0. */
static inline uintptr_t branch_target(uintptr_t address) {
    instruction each = instruction_at(address);
    distance_field field = distance_field_of(each);
    return field.width ? address + signed_bits(each, field.shift, field.width) * INSTRUCTION_SIZE
                       : 0;
}

#endif
