#include "arch/cfi.h"

#include "base/loaded.h"

#include <dwarf.h>
#include <string.h>

enum { WORD = 8, MAX_REMEMBERED = 4, OPERAND_BITS = 0x3f };

/* Arm's: two instructions that say when the return address is signed, and the program counter. */
enum { TOGGLE_SIGNING_WITH_PLACE = 0x2c, TOGGLE_SIGNING = 0x2d, DWARF_PROGRAM_COUNTER = 32 };

typedef struct row {
    uint64_t base_register;
    frame_rule rule;
    frame_kind kind;
} row;

typedef struct interpreter {
    const uint8_t *at, *end;
    uintptr_t code; /* where `row` starts to apply */
    row row, remembered[MAX_REMEMBERED];
    unsigned remembered_count;
    int32_t code_unit, data_unit, return_register;
    int32_t first_return_at; /* as the common entry leaves it */
    bool is_of_signal;
} interpreter;

static int32_t int_at(const uint8_t *at) {
    int32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static uint64_t take_fixed(interpreter *in, size_t bytes) {
    uint64_t value = 0;
    memcpy(&value, in->at, bytes);
    in->at += bytes;
    return value;
}

static uint64_t take_number(interpreter *in) {
    uint64_t value = 0;
    for (unsigned shift = 0; in->at < in->end && shift < 64; shift += 7) {
        value |= (uint64_t)(*in->at & 0x7f) << shift;
        if (!(*in->at++ & 0x80)) {
            break;
        }
    }
    return value;
}

static void skip_block(interpreter *in) {
    uint64_t length = take_number(in);
    in->at += length;
}

static void note_saved(interpreter *in, uint64_t number, int64_t units_from_top) {
    unsigned kept = kept_register(number);
    int32_t distance = (int32_t)(units_from_top * in->data_unit);
    if (kept < KEPT_REGISTERS) {
        in->row.rule.saved_at[kept] = distance;
    } else if (number == (uint64_t)in->return_register) {
        in->row.rule.return_at = distance ? distance : in->first_return_at;
    } else if (number == DWARF_RETURN_ADDRESS) {
        in->row.rule.keeps_link = distance == -WORD;
    }
}

static int64_t take_signed(interpreter *in) {
    const uint8_t *start = in->at;
    uint64_t value = take_number(in), bits = 7 * (uint64_t)(in->at - start);
    return bits > 0 && bits < 64 && value >> (bits - 1) ? (int64_t)(value - (1ULL << bits))
                                                        : (int64_t)value;
}

/* Compilers use one only for a function that realigns its stack. */
static void define_top_by_expression(interpreter *in) {
    uint64_t length = take_number(in);
    const uint8_t *end = in->at + length;
    bool is_from_frame_pointer = *in->at++ == DW_OP_breg0 + DWARF_FRAME_POINTER;
    in->row.rule.top = (int32_t)take_signed(in);
    bool is_realigned = is_from_frame_pointer && in->at + 1 == end && *in->at == DW_OP_deref;
    in->row.kind = is_realigned ? FRAME_REALIGNED : FRAME_UNKNOWN;
    in->at = end;
}

static bool run_instruction(interpreter *in) {
    unsigned instruction = *in->at++, operand = instruction & OPERAND_BITS;
    switch (instruction == operand ? instruction : instruction - operand) {
    case DW_CFA_nop:
    case TOGGLE_SIGNING:
    case TOGGLE_SIGNING_WITH_PLACE:
        return true;
    case DW_CFA_advance_loc:
        in->code += (uintptr_t)operand * in->code_unit;
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        in->code +=
            take_fixed(in, (size_t)1 << (instruction - DW_CFA_advance_loc1)) * in->code_unit;
        return true;
    case DW_CFA_offset:
        note_saved(in, operand, (int64_t)take_number(in));
        return true;
    case DW_CFA_offset_extended:
        operand = (unsigned)take_number(in);
        note_saved(in, operand, (int64_t)take_number(in));
        return true;
    case DW_CFA_offset_extended_sf:
        operand = (unsigned)take_number(in);
        note_saved(in, operand, take_signed(in));
        return true;
    case DW_CFA_restore_extended:
    case DW_CFA_same_value:
        note_saved(in, take_number(in), 0);
        return true;
    case DW_CFA_undefined:
        in->row.kind = take_number(in) == DWARF_RETURN_ADDRESS ? FRAME_OUTERMOST : in->row.kind;
        return true;
    case DW_CFA_expression:
        take_number(in);
        skip_block(in);
        return true;
    case DW_CFA_def_cfa_expression:
        define_top_by_expression(in);
        return true;
    case DW_CFA_restore:
        note_saved(in, operand, 0);
        return true;
    case DW_CFA_def_cfa:
        in->row.kind = in->row.kind == FRAME_OUTERMOST ? FRAME_OUTERMOST : FRAME_ORDINARY;
        in->row.base_register = take_number(in);
        in->row.rule.top = (int32_t)take_number(in);
        return true;
    case DW_CFA_def_cfa_register:
        in->row.base_register = take_number(in);
        return true;
    case DW_CFA_def_cfa_offset:
        in->row.rule.top = (int32_t)take_number(in);
        return true;
    case DW_CFA_remember_state:
        in->remembered[in->remembered_count++ % MAX_REMEMBERED] = in->row;
        return in->remembered_count <= MAX_REMEMBERED;
    case DW_CFA_restore_state:
        in->row = in->remembered[--in->remembered_count % MAX_REMEMBERED];
        return in->remembered_count < MAX_REMEMBERED;
    case DW_CFA_GNU_args_size:
        take_number(in);
        return true;
    default:
        return false;
    }
}

static bool run_until(interpreter *in, uintptr_t code) {
    skip_block(in); /* the data for exception handling */
    while (in->at < in->end && in->code <= code) {
        if (!run_instruction(in)) {
            return false;
        }
    }
    return true;
}

/* The part that many functions share. */
static bool run_common_entry(interpreter *in, const uint8_t *entry) {
    const char *augmentation = (const char *)entry + 9;
    in->at = (const uint8_t *)augmentation + strlen(augmentation) + 1;
    in->end = entry + 4 + int_at(entry);
    in->is_of_signal = strchr(augmentation, 'S') != NULL;
    in->code_unit = (int32_t)take_number(in);
    in->data_unit = (int32_t)take_signed(in);
    in->return_register = *in->at++;
    bool is_usual = in->return_register == DWARF_RETURN_ADDRESS ||
                    (!CALL_PUSHES_RETURN && in->return_register == DWARF_PROGRAM_COUNTER);
    bool has_run = *augmentation == 'z' && is_usual && run_until(in, UINTPTR_MAX);
    in->first_return_at = in->row.rule.return_at;
    return has_run;
}

static const uint8_t *function_entry(uintptr_t code, uintptr_t *function) {
    static const uint8_t usual_header[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                           DW_EH_PE_datarel | DW_EH_PE_sdata4};
    const uint8_t *index = extent_around((void *)code).unwind_index;
    if (!index || memcmp(index, usual_header, sizeof usual_header) != 0 || int_at(index + 8) < 1) {
        return NULL;
    }
    const uint8_t *pairs = index + 12;
    size_t low = 0, high = (size_t)int_at(index + 8);
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *((uintptr_t)(index + int_at(pairs + 8 * middle)) <= code ? &low : &high) = middle;
    }
    const uint8_t *start = index + int_at(pairs + 8 * low);
    const uint8_t *entry = index + int_at(pairs + 8 * low + 4);
    *function = (uintptr_t)start;
    /* If the entry gives the same start, it has the usual encoding too. */
    bool covers =
        entry + 8 + int_at(entry + 8) == start && code - *function < (uintptr_t)int_at(entry + 12);
    return covers ? entry : NULL;
}

frame_kind cfi_describe(uintptr_t code, frame_rule *rule) {
    interpreter in = {.row.kind = FRAME_ORDINARY};
    const uint8_t *entry = function_entry(code, &in.code);
    if (!entry || !run_common_entry(&in, entry + 4 - int_at(entry + 4))) {
        return FRAME_UNKNOWN;
    }
    if (in.is_of_signal) {
        return FRAME_OF_SIGNAL;
    }
    in.at = entry + 16;
    in.end = entry + 4 + int_at(entry);
    if (!run_until(&in, code)) {
        return FRAME_UNKNOWN;
    }
    *rule = in.row.rule;
    rule->uses_frame_pointer = in.row.base_register == DWARF_FRAME_POINTER;
    bool has_known_base = rule->uses_frame_pointer || in.row.base_register == DWARF_STACK_POINTER;
    return in.row.kind == FRAME_ORDINARY && !has_known_base ? FRAME_UNKNOWN : in.row.kind;
}

uintptr_t cfi_function_start(uintptr_t code) {
    uintptr_t start;
    frame_rule rule;
    return cfi_rule_at(code, &rule) && function_entry(code, &start) ? start : 0;
}

/* A sanitizer would object to the words between a frame's variables. */
__attribute__((no_sanitize("address"))) bool cfi_step(call_frame *frame, const frame_rule *rule,
                                                      uintptr_t stack_end) {
    uintptr_t bottom = frame->stack_pointer;
    uintptr_t top =
        (rule->uses_frame_pointer ? frame->kept[KEPT_FRAME_POINTER] : bottom) + rule->top;
    bool has_return = rule->return_at ? rule->return_at < 0 && top >= bottom - rule->return_at
                                      : frame->link && top >= bottom;
    if (!has_return || top > stack_end || top % WORD != 0) {
        return false;
    }
    for (size_t i = 0; i < KEPT_REGISTERS; i++) {
        /* In an epilogue, what lies below the stack pointer has been restored already. */
        if (rule->saved_at[i] < 0 && top + rule->saved_at[i] >= bottom) {
            frame->kept[i] = *(const uintptr_t *)(top + rule->saved_at[i]);
        }
    }
    uintptr_t returns_to =
        rule->return_at ? *(const uintptr_t *)(top + rule->return_at) : frame->link;
    frame->code = without_signature(returns_to) - 1;
    frame->link = rule->keeps_link ? *(const uintptr_t *)(top - WORD) : 0;
    frame->stack_pointer = top;
    return true;
}

/* Where a call pushes nothing, the callee saves its caller's frame pointer below the return
 * address, and a frame pointer leads to the next such pair. */
bool cfi_place_by_return(call_frame *frame, uintptr_t below) {
    if (CALL_PUSHES_RETURN) {
        return true;
    }
    frame_rule rule;
    uintptr_t lowest = frame->stack_pointer;
    if (below < lowest || !cfi_rule_at(frame->code, &rule) || !rule.saved_at[KEPT_FRAME_POINTER]) {
        return false;
    }
    frame->kept[KEPT_FRAME_POINTER] = below;
    if (!rule.uses_frame_pointer) {
        frame->stack_pointer = below - rule.saved_at[KEPT_FRAME_POINTER] - rule.top;
    }
    return frame->stack_pointer >= lowest;
}
