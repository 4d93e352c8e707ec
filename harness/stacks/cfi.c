#include "stacks/cfi.h"

#include "base/loaded.h"

#include <dwarf.h>
#include <string.h>

enum { DWARF_RBX = 3, DWARF_RBP = 6, DWARF_R12 = 12, DWARF_R15 = 15, DWARF_RETURN_ADDRESS = 16 };
enum { WORD = 8, MAX_REMEMBERED = 4, OPERAND_BITS = 0x3f };

unsigned cfi_kept_register(uint64_t number) {
    if (number >= DWARF_R12 && number <= DWARF_R15) {
        return KEPT_R12 + (unsigned)(number - DWARF_R12);
    }
    return number == DWARF_RBX ? KEPT_RBX : number == DWARF_RBP ? KEPT_RBP : KEPT_REGISTERS;
}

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

static void note_saved(interpreter *in, uint64_t number, uint64_t words_below_top) {
    unsigned kept = cfi_kept_register(number);
    if (kept < KEPT_REGISTERS) {
        in->row.rule.saved_at[kept] = -(int32_t)(words_below_top * WORD);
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
    bool is_from_frame_pointer = *in->at++ == DW_OP_breg0 + DWARF_RBP;
    in->row.rule.top = (int32_t)take_signed(in);
    bool is_realigned = is_from_frame_pointer && in->at + 1 == end && *in->at == DW_OP_deref;
    in->row.kind = is_realigned ? FRAME_REALIGNED : FRAME_UNKNOWN;
    in->at = end;
}

static bool run_instruction(interpreter *in) {
    unsigned instruction = *in->at++, operand = instruction & OPERAND_BITS;
    switch (instruction == operand ? instruction : instruction - operand) {
    case DW_CFA_nop:
        return true;
    case DW_CFA_advance_loc:
        in->code += operand;
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        in->code += take_fixed(in, (size_t)1 << (instruction - DW_CFA_advance_loc1));
        return true;
    case DW_CFA_offset:
        note_saved(in, operand, take_number(in));
        return true;
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        operand = (unsigned)take_number(in);
        note_saved(in, operand, take_number(in));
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
    static const uint8_t usual_units[] = {1, 0x80 - WORD, DWARF_RETURN_ADDRESS};
    const char *augmentation = (const char *)entry + 9;
    const uint8_t *units = (const uint8_t *)augmentation + strlen(augmentation) + 1;
    in->at = units + sizeof usual_units;
    in->end = entry + 4 + int_at(entry);
    in->is_of_signal = strchr(augmentation, 'S') != NULL;
    return *augmentation == 'z' && memcmp(units, usual_units, sizeof usual_units) == 0 &&
           run_until(in, UINTPTR_MAX);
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
    /* On another processor, the common entry has other units. */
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
    rule->uses_frame_pointer = in.row.base_register == DWARF_RBP;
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
    uintptr_t top = (rule->uses_frame_pointer ? frame->kept[KEPT_RBP] : bottom) + rule->top;
    if (top < bottom + WORD || top > stack_end || top % WORD != 0) {
        return false;
    }
    for (size_t i = 0; i < KEPT_REGISTERS; i++) {
        /* In an epilogue, what lies below the stack pointer has been restored already. */
        if (rule->saved_at[i] < 0 && top + rule->saved_at[i] >= bottom) {
            frame->kept[i] = *(const uintptr_t *)(top + rule->saved_at[i]);
        }
    }
    frame->code = *(const uintptr_t *)(top - WORD) - 1;
    frame->stack_pointer = top;
    return true;
}
