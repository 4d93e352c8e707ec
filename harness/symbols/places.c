/* The functions and lines at an address. */
#include "base/handles.h"
#include "symbols/debug_file.h"
#include "symbols/lines.h"
#include "symbols/types.h"

#include <dwarf.h>
#include <string.h>

/* Bounds the recursion on a malformed file. */
enum { MAX_NESTING = 128 };

enum { MAX_INLINED = 32 };

typedef struct search {
    Dwarf_Addr address;
    Dwarf_Die unit;
    Dwarf_Die functions[MAX_INLINED]; /* outermost first */
    size_t depth;
} search;

static bool find_unit(search *search, Dwarf *dwarf) {
    if (dw->dwarf_addrdie(dwarf, search->address, &search->unit)) {
        return true;
    }
    /* clang writes no index of addresses unless asked. */
    for (Dwarf_CU *unit = NULL; libdw_next_unit(dwarf, &unit, &search->unit);) {
        if (dw->dwarf_haspc(&search->unit, search->address) == 1) {
            return true;
        }
    }
    return false;
}

static bool is_function(int tag) {
    return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
}

/* A lambda's code is described inside the function that defines it, whose own code lies elsewhere,
 * so a search has to enter scopes that do not hold the address. */
static bool may_hold_code(int tag) {
    return tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_subprogram ||
           tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
}

typedef struct code_range {
    Dwarf_Addr start, end;
    Dwarf_Die function;
} code_range;

typedef struct unit_ranges {
    size_t first, past;
} unit_ranges;

/* Link-time optimization makes one unit of a whole program, far too much to go through for each
 * address. So the code of each unit's functions is listed once. */
static LIST(code_range) ranges;
static handles units = {.record_size = sizeof(unit_ranges)};

void places_forget(void) {
    LIST_RELEASE(ranges);
    handles_release(&units);
}

static void list_ranges(Dwarf_Die *parent, int nesting) {
    Dwarf_Die child;
    for (int end = nesting == MAX_NESTING || dw->dwarf_child(parent, &child); !end;
         end = dw->dwarf_siblingof(&child, &child)) {
        int tag = dw->dwarf_tag(&child);
        code_range range = {.function = child};
        Dwarf_Addr base;
        for (ptrdiff_t at = 0;
             tag == DW_TAG_subprogram &&
             (at = dw->dwarf_ranges(&child, at, &base, &range.start, &range.end)) > 0;) {
            if (!LIST_ADD(ranges, range)) {
                libdw_give_up();
            }
        }
        if (may_hold_code(tag)) {
            list_ranges(&child, nesting + 1);
        }
    }
}

static const code_range *range_at(search *search) {
    unit_ranges *unit = handles_find(&units, (uintptr_t)search->unit.addr);
    if (!unit) {
        if (!(unit = handles_add(&units, (uintptr_t)search->unit.addr))) {
            libdw_give_up();
        }
        unit->first = ranges.count;
        list_ranges(&search->unit, 0);
        unit->past = ranges.count;
    }
    for (size_t i = unit->first; i < unit->past; i++) {
        if (search->address >= ranges.items[i].start && search->address < ranges.items[i].end) {
            return &ranges.items[i];
        }
    }
    return NULL;
}

static bool find_inlined(search *search, Dwarf_Die *parent, int nesting) {
    Dwarf_Die child;
    for (int end = nesting == MAX_NESTING || dw->dwarf_child(parent, &child); !end;
         end = dw->dwarf_siblingof(&child, &child)) {
        int tag = dw->dwarf_tag(&child);
        if (is_function(tag) && dw->dwarf_haspc(&child, search->address) == 1) {
            search->depth -= search->depth == MAX_INLINED;
            search->functions[search->depth++] = child;
            find_inlined(search, &child, nesting + 1);
            return true;
        }
        if (may_hold_code(tag) && find_inlined(search, &child, nesting + 1)) {
            return true;
        }
    }
    return false;
}

static bool find_functions(search *search) {
    const code_range *range = range_at(search);
    if (range) {
        search->functions[search->depth++] = range->function;
        find_inlined(search, search->functions, 0);
    }
    return range != NULL;
}

static bool number_of(Dwarf_Die *die, unsigned name, Dwarf_Word *number) {
    Dwarf_Attribute attribute;
    return dw->dwarf_formudata(dw->dwarf_attr(die, name, &attribute), number) == 0;
}

/* The mangled name has the namespace and class in it. gcc gives none for a function that is private
 * to its file, but the symbol table has one unless the function was inlined. */
static const char *name_of(Dwarf_Die *function, const char *symbol) {
    const char *name = die_string(function, DW_AT_linkage_name);
    if (!name && symbol && strncmp(symbol, "_Z", 2) == 0) {
        return symbol;
    }
    name = name ? name : die_string(function, DW_AT_name);
    return name ? name : symbol;
}

static const char *type_name_of(Dwarf_Die *die) {
    Dwarf_Die type = *die;
    bool is_pointer = false;
    const char *name = NULL; /* A struct without one goes by its typedef's. */
    for (int nesting = 0; nesting < MAX_NESTING; nesting++) {
        Dwarf_Attribute attribute;
        if (!dw->dwarf_formref_die(dw->dwarf_attr_integrate(&type, DW_AT_type, &attribute),
                                   &type)) {
            return is_pointer ? "void" : NULL;
        }
        int tag = dw->dwarf_tag(&type);
        const char *own = die_string(&type, DW_AT_name);
        name = own || tag == DW_TAG_pointer_type ? own : name;
        if (name && (is_pointer || tag == DW_TAG_structure_type || tag == DW_TAG_class_type)) {
            return name;
        }
        is_pointer |= tag == DW_TAG_pointer_type;
    }
    return NULL;
}

/* An inlined call lists them in any order, so they are read from what it is an instance of. */
static void read_parameters(Dwarf_Die *function, source_place *place) {
    Dwarf_Die child, type, origin;
    Dwarf_Attribute attribute;
    bool is_instance = dw->dwarf_formref_die(
        dw->dwarf_attr_integrate(function, DW_AT_abstract_origin, &attribute), &origin);
    for (int end = dw->dwarf_child(is_instance ? &origin : function, &child); !end;
         end = dw->dwarf_siblingof(&child, &child)) {
        if (dw->dwarf_tag(&child) == DW_TAG_formal_parameter) {
            place->takes = place->takes ? place->takes : type_name_of(&child);
            place->takes_out_pointer |= type_of(&child, &type) && type_is_pointer(&type) &&
                                        type_of(&type, &type) && type_is_pointer(&type);
        }
    }
}

static bool is_artificial(Dwarf_Die *function) {
    Dwarf_Attribute attribute;
    return dw->dwarf_attr_integrate(function, DW_AT_artificial, &attribute) != NULL;
}

/* gcc marks its call as artificial, and clang numbers its class. */
static bool is_lambda(Dwarf_Die *function, const char *name) {
    const char *bare = die_string(function, DW_AT_name);
    return bare && !strncmp(bare, "operator()", strlen("operator()")) &&
           (is_artificial(function) || strstr(name, "$_") || strstr(name, "E_cl"));
}

/* A constructor has the name of the class that it takes, without template arguments. */
static bool is_operator(Dwarf_Die *function, const char *takes) {
    const char *bare = die_string(function, DW_AT_name);
    size_t length = bare ? strcspn(bare, "<>=!+-*/%&|^~[ ") : 0;
    return length > 0 && ((length == strlen("operator") && !strncmp(bare, "operator", length)) ||
                          (takes && !strncmp(bare, takes, length) && strchr("<", takes[length])));
}

static source_place call_place(search *search, Dwarf_Die *inlined) {
    source_place place = {0};
    Dwarf_Word file, line;
    if (number_of(inlined, DW_AT_call_file, &file) && number_of(inlined, DW_AT_call_line, &line)) {
        place.file = lines_file(&search->unit, file);
        place.line = (int)line;
    }
    return place;
}

static size_t find_places(debug_file *file, uintptr_t offset, source_place places[MAX_INLINED]) {
    symbol around = symbol_table_find(&file->symbols, offset, SYMBOL_ANY);
    const char *symbol = around.name;
    places[0] = (source_place){.function = symbol};

    Dwarf_Addr bias = 0;
    Dwarf *dwarf = libdw_dwarf(file->module, &bias);
    Dwarf_Die variable, unit;
    if (symbol && around.is_variable &&
        global_declaration(dwarf, around.start, around.size, &variable) &&
        dw->dwarf_diecu(&variable, &unit, NULL, NULL)) {
        places[0] = (source_place){.file = dw->dwarf_decl_file(&variable),
                                   .folder = die_string(&unit, DW_AT_comp_dir)};
        dw->dwarf_decl_line(&variable, &places[0].line);
        return 1;
    }
    search search = {.address = offset - bias};
    if (!dwarf || !find_unit(&search, dwarf)) {
        return 1;
    }
    const char *folder = die_string(&search.unit, DW_AT_comp_dir);
    places[0].file = lines_find(&search.unit, search.address, &places[0].line);
    places[0].folder = folder;
    if (!find_functions(&search)) {
        return 1;
    }
    for (size_t i = 0; i < search.depth; i++) {
        Dwarf_Die *function = &search.functions[search.depth - 1 - i];
        bool is_outermost = i + 1 == search.depth;
        places[i].function = name_of(function, is_outermost ? symbol : NULL);
        places[i].makes = type_name_of(function);
        read_parameters(function, &places[i]);
        places[i].is_lambda = is_lambda(function, places[i].function);
        places[i].is_implicit = is_artificial(function) && !places[i].is_lambda;
        places[i].is_operator = is_operator(function, places[i].takes);
        if (!is_outermost) {
            places[i + 1] = call_place(&search, function);
            places[i + 1].folder = folder;
        }
    }
    return search.depth;
}

void answer_places(debug_file *file, const reply *reply) {
    source_place places[MAX_INLINED] = {{0}};
    for (size_t i = 0, depth = find_places(file, reply->query->offset, places); i < depth; i++) {
        reply_add(reply, (answer){.place = places[i]});
    }
}

bool function_at(debug_file *file, uintptr_t offset, Dwarf_Die *function, Dwarf_Addr *address) {
    Dwarf_Addr bias = 0;
    Dwarf *dwarf = libdw_dwarf(file->module, &bias);
    search search = {.address = offset - bias};
    if (!dwarf || !find_unit(&search, dwarf) || !find_functions(&search)) {
        return false;
    }
    *function = search.functions[0];
    *address = search.address;
    return true;
}
