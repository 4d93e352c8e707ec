#include "explain/holders/locals.h"

#include "explain/holders/names.h"
#include "stacks/dwarf.h"
#include "stacks/room.h"

#include <dwarf.h>

enum { MOST_FRAMES = 1024, MAX_NESTING = 64 };

typedef struct inspection {
    const libdw *dw;
    snapshot *snapshot;
    thread_frame *frame;
    Dwarf_Addr address;
    uintptr_t frame_base; /* 0 if unknown */
    /* The frame's variables are gone through twice: the first time only for where they start. */
    LIST(uintptr_t) starts;
    bool knows_starts;
    root unread; /* a pointer in a register that could not be read */
    bool has_several_unread;
} inspection;

static size_t location_of(const inspection *in, Dwarf_Die *die, unsigned name, Dwarf_Op **steps) {
    Dwarf_Attribute attribute;
    size_t count;
    bool found = in->dw->dwarf_attr(die, name, &attribute) &&
                 in->dw->dwarf_getlocation_addr(&attribute, in->address, steps, &count, 1) == 1;
    return found ? count : 0;
}

/* Returns 0 for a register that a call may have changed. */
static uintptr_t register_value(const inspection *in, unsigned number) {
    unsigned kept = cfi_kept_register(number);
    return number == DWARF_STACK_POINTER ? in->frame->call.stack_pointer
           : kept < KEPT_REGISTERS       ? in->frame->call.kept[kept]
                                         : 0;
}

static bool is_register(const Dwarf_Op *step) {
    return step->atom >= DW_OP_reg0 && step->atom <= DW_OP_reg31;
}

static uintptr_t address_from(const inspection *in, const Dwarf_Op *step) {
    bool is_relative = step->atom >= DW_OP_breg0 && step->atom <= DW_OP_breg31;
    uintptr_t base = is_relative                 ? register_value(in, step->atom - DW_OP_breg0)
                     : step->atom == DW_OP_fbreg ? in->frame_base
                                                 : 0;
    return base ? base + step->number : 0;
}

/* A name is a nicety, so running out of memory here loses nothing else. */
static void add_piece(const inspection *in, root named, const Dwarf_Op *step, size_t size) {
    roots *roots = &in->snapshot->roots;
    if (is_register(step)) {
        const graph *graph = &in->snapshot->graph;
        uintptr_t value = register_value(in, step->atom - DW_OP_reg0);
        node_id target = graph_node_at(graph, value);
        if (target != NO_NODE) {
            named.pointer = graph_edge_for(graph, NULL, target, value);
            named.into = value - graph->nodes.items[target].start;
            (void)LIST_ADD(roots->found, named);
        }
        return;
    }
    uintptr_t start = address_from(in, step);
    for (size_t i = in->frame->first_root; start && i < in->frame->past_roots; i++) {
        if (span_holds((span){start, start + size}, roots->found.items[i].offset)) {
            root part = named;
            part.pointer = roots->found.items[i].pointer;
            part.into = roots->found.items[i].into;
            part.typed.offset += roots->found.items[i].offset - start;
            (void)LIST_ADD(roots->found, part);
        }
    }
}

static const char *name_of(const inspection *in, Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    return in->dw->dwarf_formstring(in->dw->dwarf_attr_integrate(die, DW_AT_name, &attribute));
}

/* A class from a library is often only declared, and then it ends where the next variable starts.
 */
static size_t room_at(const inspection *in, uintptr_t start) {
    enum { LARGEST_GUESS = 512 };
    uintptr_t end = start + LARGEST_GUESS;
    for (size_t i = 0; i < in->starts.count; i++) {
        uintptr_t other = in->starts.items[i];
        end = other > start && other < end ? other : end;
    }
    return end - start;
}

static size_t size_of(const inspection *in, Dwarf_Die type, uintptr_t start) {
    return type.addr && type_size(&type) ? type_size(&type) : room_at(in, start);
}

/* `void *` is nearly always a thread's argument, and no container. */
static bool is_typed_pointer(Dwarf_Die type) {
    return type.addr && type_is_pointer(&type) && type_of(&type, &type);
}

/* An optimizer may split a variable into pieces. Only those in one plain place are followed. */
static void add_variable(inspection *in, Dwarf_Die *variable, const char *function) {
    root named = {ROOT_STACK, .thread = in->frame->thread, .variable = name_of(in, variable),
                  .function = function};
    if (!type_of(variable, &named.typed.type)) {
        named.typed = (typed_root){0};
    }
    Dwarf_Op *steps;
    size_t count = named.variable ? location_of(in, variable, DW_AT_location, &steps) : 0;
    uintptr_t start = count == 1 ? address_from(in, steps) : 0;
    if (!in->knows_starts) {
        (void)LIST_ADD(in->starts, start);
        return;
    }
    if (count == 1 && is_register(steps) && !in->frame->is_guessed &&
        register_value(in, steps->atom - DW_OP_reg0) == UNREAD_REGISTER && named.thread &&
        is_typed_pointer(named.typed.type)) {
        in->has_several_unread |= in->unread.variable && (in->unread.variable != named.variable ||
                                                          in->unread.function != function);
        in->unread = named;
        in->frame->has_unread = true;
    } else if (count == 1) {
        add_piece(in, named, steps, size_of(in, named.typed.type, start));
    }
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && steps[i].atom == DW_OP_piece && (i == 1 || steps[i - 2].atom == DW_OP_piece)) {
            add_piece(in, named, &steps[i - 1], steps[i].number);
        }
        named.typed.offset += steps[i].atom == DW_OP_piece ? steps[i].number : 0;
    }
}

static void add_scope(inspection *in, Dwarf_Die *scope, const char *function, int nesting) {
    const libdw *dw = in->dw;
    Dwarf_Die child;
    if (nesting == MAX_NESTING || dw->dwarf_child(scope, &child) != 0) {
        return;
    }
    do {
        int tag = dw->dwarf_tag(&child);
        bool is_inlined = tag == DW_TAG_inlined_subroutine;
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) {
            add_variable(in, &child, function);
        } else if ((is_inlined || tag == DW_TAG_lexical_block) &&
                   dw->dwarf_haspc(&child, in->address) == 1) {
            add_scope(in, &child, is_inlined ? name_of(in, &child) : function, nesting + 1);
        }
    } while (dw->dwarf_siblingof(&child, &child) == 0);
}

/* Returns whether the frame was worth a look. */
static bool inspect(inspection *in) {
    location place = names_locate(in->frame->call.code);
    Dwfl_Module *debug_info = names_is_users(place.module) ? names_debug_info(place.module) : NULL;
    Dwarf_Die function;
    if (debug_info && dwarf_function_at(debug_info, place.offset, &function, &in->address)) {
        Dwarf_Op *base;
        in->frame_base = location_of(in, &function, DW_AT_frame_base, &base) != 1 ? 0
                         : base->atom == DW_OP_call_frame_cfa                     ? in->frame->top
                         : is_register(base) ? register_value(in, base->atom - DW_OP_reg0)
                                             : 0;
        in->starts.count = 0;
        for (int pass = 0; pass < 2; pass++) {
            in->knows_starts = pass > 0;
            add_scope(in, &function, name_of(in, &function), 0);
        }
    }
    return debug_info != NULL;
}

static void name_all(void *context) {
    snapshot *snapshot = context;
    const frame_list *frames = &snapshot->roots.frames;
    inspection in = {.dw = libdw_load(), .snapshot = snapshot};
    /* The earlier name wins a tie. Of guessed frames, the outer ones are the surer to be live. */
    for (size_t i = 0, inspected = 0; in.dw && i < 2 * frames->count && inspected < MOST_FRAMES;
         i++) {
        bool takes_guessed = i >= frames->count;
        in.frame = &frames->items[takes_guessed ? 2 * frames->count - 1 - i : i];
        inspected += in.frame->is_guessed == takes_guessed && inspect(&in);
    }
    if (in.unread.variable && !in.has_several_unread) {
        snapshot->roots.unread = in.unread;
    }
    LIST_RELEASE(in.starts);
}

void locals_name(snapshot *snapshot) { call_with_room(name_all, snapshot); }
