#include "arch/x86_64/instructions.h"

#include "base/helpers.h"
#include "base/loaded.h"

#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static __typeof__(&ZydisDecoderDecodeInstruction) decode_instruction;
static ZydisDecoder decoder;

bool instructions_prepare(void) {
    char file[32];
    snprintf(file, sizeof file, "libZydis.so.%d.%d", ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
             ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    void *library = open_helper(own_path(), "libleakloop-zydis.so", file);
    __typeof__(&ZydisDecoderInit) init = library ? dlsym(library, "ZydisDecoderInit") : NULL;
    decode_instruction = init ? dlsym(library, "ZydisDecoderDecodeInstruction") : NULL;
    dlerror();
    return decode_instruction &&
           ZYAN_SUCCESS(init(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64));
}

typedef struct instruction {
    ZydisDecodedInstruction is;
    uintptr_t start, end; /* equal if it cannot be read */
    uintptr_t target;     /* of a direct jump or call, or 0 */
} instruction;

static instruction instruction_at(uintptr_t start) {
    instruction found = {.start = start, .end = start};
    if (ZYAN_SUCCESS(decode_instruction(&decoder, NULL, (const void *)start,
                                        ZYDIS_MAX_INSTRUCTION_LENGTH, &found.is))) {
        found.end += found.is.length;
        found.target =
            found.is.raw.imm[0].is_relative ? found.end + found.is.raw.imm[0].value.s : 0;
    }
    return found;
}

static bool is_call(const instruction *each) {
    return each->is.meta.category == ZYDIS_CATEGORY_CALL;
}

static bool is_jump(const instruction *each) {
    return each->is.meta.category == ZYDIS_CATEGORY_COND_BR ||
           each->is.meta.category == ZYDIS_CATEGORY_UNCOND_BR;
}

static bool never_falls_through(const instruction *each) {
    return each->is.meta.category == ZYDIS_CATEGORY_UNCOND_BR ||
           each->is.meta.category == ZYDIS_CATEGORY_RET;
}

static bool is_plain_condition(const instruction *each) {
    enum { SHORT = 0x70, NEAR = 0x80, CONDITION = 0x0f };
    return (each->is.opcode & ~CONDITION) ==
           (each->is.opcode_map == ZYDIS_OPCODE_MAP_0F ? NEAR : SHORT);
}

/* An indirect call would return into code that has no unwind table. */
static bool can_move(const instruction *each) {
    bool is_conditional = each->is.meta.category == ZYDIS_CATEGORY_COND_BR;
    return each->end > each->start && each->is.mnemonic != ZYDIS_MNEMONIC_ENDBR64 &&
           (is_call(each) ? each->target != 0 : !is_conditional || is_plain_condition(each));
}

typedef struct landings {
    uintptr_t first_after_entry; /* that a jump leads to, or the function's end */
    bool may_have_others;        /* by a table, or from a part that lies elsewhere */
} landings;

static landings landings_in(function_entry place) {
    landings found = {place.end, false};
    for (instruction each = {.end = place.start}; each.end < place.end;) {
        each = instruction_at(each.end);
        if (each.end == each.start) {
            return (landings){found.first_after_entry, true};
        }
        if (is_jump(&each) && (each.target < place.start || each.target >= place.end)) {
            found.may_have_others = true;
        } else if (each.target > place.entry && each.target < found.first_after_entry) {
            found.first_after_entry = each.target;
        }
    }
    return found;
}

/* A function that is shorter than a jump may use the padding behind it. */
static uintptr_t padding_end(uintptr_t at) {
    enum { ALIGNMENT = 16 };
    for (instruction each; at % ALIGNMENT != 0; at = each.end) {
        each = instruction_at(at);
        if (each.end == each.start ||
            (each.is.mnemonic != ZYDIS_MNEMONIC_NOP && each.is.mnemonic != ZYDIS_MNEMONIC_INT3)) {
            break;
        }
    }
    return at;
}

static window window_from(uintptr_t start, function_entry place, uintptr_t limit) {
    instruction each = {.end = start};
    while (each.end < start + JUMP_SIZE) {
        each = instruction_at(each.end);
        if (!can_move(&each) || each.end > limit) {
            return (window){0};
        }
        if (never_falls_through(&each) && each.end < start + JUMP_SIZE) {
            bool has_room = each.end == place.end && padding_end(each.end) >= start + JUMP_SIZE;
            return has_room ? (window){start, each.end} : (window){0};
        }
    }
    return (window){start, each.end};
}

window window_at(function_entry place) {
    landings landings = landings_in(place);
    /* Nothing jumps into a prologue, or into the middle of an instruction. */
    bool may_span = place.entry == place.start || !landings.may_have_others;
    for (instruction each = {.end = place.entry}; each.end < landings.first_after_entry;) {
        each = instruction_at(each.end);
        window found = window_from(each.start, place, landings.first_after_entry);
        if (found.start && (may_span || found.end == each.end)) {
            return found;
        }
        if (each.end == each.start || is_jump(&each) || never_falls_through(&each)) {
            break;
        }
    }
    return (window){0};
}

static uint8_t *write_bytes(uint8_t *at, const void *bytes, size_t count) {
    return (uint8_t *)memcpy(at, bytes, count) + count;
}

/* Of an instruction that ends at `end`. */
static bool write_distance(uint8_t *at, const uint8_t *end, uintptr_t target) {
    intptr_t distance = (intptr_t)(target - (uintptr_t)end);
    write_bytes(at, &(int32_t){(int32_t)distance}, sizeof(int32_t));
    return distance == (int32_t)distance;
}

static uint8_t *write_branch(uint8_t *at, const uint8_t *opcode, size_t size, uintptr_t target) {
    uint8_t *distance = write_bytes(at, opcode, size), *end = distance + sizeof(int32_t);
    return write_distance(distance, end, target) ? end : NULL;
}

static uint8_t *write_jump(uint8_t *at, uintptr_t target) {
    return write_branch(at, (const uint8_t[]){0xe9}, 1, target);
}

void make_jump(uint8_t jump[JUMP_SIZE], uintptr_t place, uintptr_t target) {
    write_jump(jump, target - place + (uintptr_t)jump);
}

/* The callee returns to the original, which the unwind tables know. */
static uint8_t *write_call(uint8_t *at, const instruction *call) {
    static const uint8_t push_what_follows_the_jump[] = {0xff, 0x35, JUMP_SIZE, 0, 0, 0};
    at = write_bytes(at, push_what_follows_the_jump, sizeof push_what_follows_the_jump);
    at = write_jump(at, call->target);
    return at ? write_bytes(at, &call->end, sizeof call->end) : NULL;
}

static uint8_t *move(const instruction *each, uint8_t *at) {
    if (each->target && is_call(each)) {
        return write_call(at, each);
    }
    if (each->target) {
        const uint8_t condition[] = {0x0f, 0x80 | (each->is.opcode & 0x0f)};
        return never_falls_through(each)
                   ? write_jump(at, each->target)
                   : write_branch(at, condition, sizeof condition, each->target);
    }
    uint8_t *end = write_bytes(at, (const void *)each->start, each->is.length);
    bool is_in_reach =
        !(each->is.attributes & ZYDIS_ATTRIB_IS_RELATIVE) ||
        write_distance(at + each->is.raw.disp.offset, end, each->end + each->is.raw.disp.value);
    return is_in_reach ? end : NULL;
}

bool window_move(window window, uint8_t to[LONGEST_MOVED]) {
    uint8_t *at = to;
    for (instruction each = {.end = window.start}; at && each.end < window.end;) {
        each = instruction_at(each.end);
        at = move(&each, at);
    }
    return at && write_jump(at, window.end);
}
