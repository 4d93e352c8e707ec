/* Where a function's variables are at one of its instructions. */
#include "symbols/debug_file.h"
#include "symbols/types.h"

#include <dwarf.h>

/* Bounds the recursion on a malformed file. */
enum { MAX_NESTING = 64 };

typedef struct search {
    const reply *reply;
    Dwarf_Addr address;
    const Dwarf_Op *frame_base; /* NULL if unknown */
} search;

static size_t location_of(const search *search, Dwarf_Die *die, unsigned name, Dwarf_Op **steps) {
    Dwarf_Attribute attribute;
    size_t count;
    bool found = dw->dwarf_attr(die, name, &attribute) &&
                 dw->dwarf_getlocation_addr(&attribute, search->address, steps, &count, 1) == 1;
    return found ? count : 0;
}

static bool is_register(const Dwarf_Op *step) {
    return step->atom >= DW_OP_reg0 && step->atom <= DW_OP_reg31;
}

/* Only what is in one plain place is followed. */
static void add_at(const search *search, local found, const Dwarf_Op *step) {
    const Dwarf_Op *base = step->atom == DW_OP_fbreg ? search->frame_base : NULL;
    found.distance = step->number;
    if (is_register(step)) {
        found.place = IN_REGISTER;
        found.register_number = step->atom - DW_OP_reg0;
    } else if (step->atom >= DW_OP_breg0 && step->atom <= DW_OP_breg31) {
        found.place = FROM_REGISTER;
        found.register_number = step->atom - DW_OP_breg0;
    } else if (base && is_register(base)) {
        found.place = FROM_REGISTER;
        found.register_number = base->atom - DW_OP_reg0;
    } else if (base && base->atom == DW_OP_call_frame_cfa) {
        found.place = FROM_FRAME_TOP;
    } else {
        return;
    }
    reply_add(search->reply, (answer){.local = found});
}

static void add_variable(const search *search, Dwarf_Die *variable, const char *function) {
    local found = {die_string(variable, DW_AT_name), .function = function};
    Dwarf_Op *steps;
    size_t count = found.name ? location_of(search, variable, DW_AT_location, &steps) : 0;
    Dwarf_Die type;
    if (count > 0 && type_of(variable, &type)) {
        found.type = type_keep(&type);
        found.size = type_size(&type);
        found.is_typed_pointer = type_is_pointer(&type) && type_of(&type, &type);
    }
    if (count == 1) {
        add_at(search, found, steps);
    }
    found.is_piece = true;
    for (size_t i = 0; i < count; i++) {
        found.size = steps[i].atom == DW_OP_piece ? steps[i].number : 0;
        if (i > 0 && found.size > 0 && (i == 1 || steps[i - 2].atom == DW_OP_piece)) {
            add_at(search, found, &steps[i - 1]);
        }
        found.offset += found.size;
    }
}

static void add_scope(const search *search, Dwarf_Die *scope, const char *function, int nesting) {
    Dwarf_Die child;
    for (int end = nesting == MAX_NESTING || dw->dwarf_child(scope, &child); !end;
         end = dw->dwarf_siblingof(&child, &child)) {
        int tag = dw->dwarf_tag(&child);
        bool is_inlined = tag == DW_TAG_inlined_subroutine;
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) {
            add_variable(search, &child, function);
        } else if ((is_inlined || tag == DW_TAG_lexical_block) &&
                   dw->dwarf_haspc(&child, search->address) == 1) {
            add_scope(search, &child, is_inlined ? die_string(&child, DW_AT_name) : function,
                      nesting + 1);
        }
    }
}

void answer_locals(debug_file *file, const reply *reply) {
    search search = {.reply = reply};
    Dwarf_Die function;
    Dwarf_Op *base;
    if (function_at(file, reply->query->offset, &function, &search.address)) {
        search.frame_base =
            location_of(&search, &function, DW_AT_frame_base, &base) == 1 ? base : NULL;
        add_scope(&search, &function, die_string(&function, DW_AT_name), 0);
    }
}
