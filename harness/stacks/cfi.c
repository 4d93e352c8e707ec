#include "stacks/cfi.h"

#include <dlfcn.h>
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
} row;

typedef struct interpreter {
    const uint8_t *at, *end;
    uintptr_t code; /* where `row` starts to apply */
    row row, remembered[MAX_REMEMBERED];
    unsigned remembered_count;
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

static void note_saved(interpreter *in, uint64_t number, uint64_t words_below_top) {
    unsigned kept = cfi_kept_register(number);
    if (kept < KEPT_REGISTERS) {
        in->row.rule.saved_at[kept] = -(int32_t)(words_below_top * WORD);
    }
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
    case DW_CFA_restore:
        note_saved(in, operand, 0);
        return true;
    case DW_CFA_def_cfa:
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
    in->at += take_number(in); /* the data for exception handling */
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
    return *augmentation == 'z' && memcmp(units, usual_units, sizeof usual_units) == 0 &&
           run_until(in, UINTPTR_MAX);
}

static const uint8_t *index_around(uintptr_t code) {
#if defined(__x86_64__) && defined(DLFO_EH_SEGMENT_TYPE)
    struct dl_find_object found;
    return _dl_find_object((void *)code, &found) == 0 ? found.dlfo_eh_frame : NULL;
#else
    (void)code;
    return NULL;
#endif
}

static const uint8_t *function_entry(uintptr_t code, uintptr_t *function) {
    static const uint8_t usual_header[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                           DW_EH_PE_datarel | DW_EH_PE_sdata4};
    const uint8_t *index = index_around(code);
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

bool cfi_rule_at(uintptr_t code, frame_rule *rule) {
    interpreter in = {0};
    const uint8_t *entry = function_entry(code, &in.code);
    if (!entry || !run_common_entry(&in, entry + 4 - int_at(entry + 4))) {
        return false;
    }
    in.at = entry + 16;
    in.end = entry + 4 + int_at(entry);
    if (!run_until(&in, code)) {
        return false;
    }
    *rule = in.row.rule;
    rule->uses_frame_pointer = in.row.base_register == DWARF_RBP;
    return rule->uses_frame_pointer || in.row.base_register == DWARF_STACK_POINTER;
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
