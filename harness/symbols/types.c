#include "symbols/types.h"

#include "base/handles.h"
#include "base/hash.h"

#include <dwarf.h>
#include <string.h>

/* Bounds the recursion on a malformed file. */
enum { MAX_NESTING = 64 };

static bool has_attribute(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dw->dwarf_attr(die, name, &attribute) != NULL;
}

bool type_of(Dwarf_Die *die, Dwarf_Die *type) {
    *type = *die;
    for (int nesting = 0; nesting < MAX_NESTING; nesting++) {
        Dwarf_Attribute attribute;
        if (!dw->dwarf_formref_die(dw->dwarf_attr_integrate(type, DW_AT_type, &attribute), type)) {
            return false;
        }
        int tag = dw->dwarf_tag(type);
        if (tag != DW_TAG_typedef && tag != DW_TAG_const_type && tag != DW_TAG_volatile_type &&
            tag != DW_TAG_restrict_type && tag != DW_TAG_atomic_type) {
            return true;
        }
    }
    return false;
}

bool type_is_pointer(Dwarf_Die *type) {
    int tag = dw->dwarf_tag(type);
    return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
           tag == DW_TAG_rvalue_reference_type;
}

bool type_is_record(Dwarf_Die *type) {
    int tag = dw->dwarf_tag(type);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
}

bool type_is_standard(Dwarf_Die *type) {
    const char *file = dw->dwarf_decl_file(type);
    return file && strstr(file, "/include/c++/");
}

size_t type_size(Dwarf_Die *type) {
    Dwarf_Word size;
    return dw->dwarf_aggregate_size(type, &size) == 0 ? size : 0;
}

const char *die_string(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dw->dwarf_formstring(dw->dwarf_attr_integrate(die, name, &attribute));
}

const char *die_name(Dwarf_Die *die) {
    const char *name = die_string(die, DW_AT_name);
    return name ? name : "";
}

typedef struct quest {
    const char *name;
    bool (*fits)(const struct quest *quest, Dwarf_Die *die);
    bool enters_functions;
    uintptr_t address;
    size_t size;
    Dwarf_Die found;
    size_t found_count;
} quest;

static void look_in(quest *quest, Dwarf_Die *scope, int nesting) {
    Dwarf_Die child;
    for (int end = nesting == MAX_NESTING || dw->dwarf_child(scope, &child); !end;
         end = dw->dwarf_siblingof(&child, &child)) {
        int tag = dw->dwarf_tag(&child);
        bool is_code = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block;
        if ((tag == DW_TAG_namespace && strcmp(die_name(&child), "std") != 0) ||
            (is_code && quest->enters_functions)) {
            look_in(quest, &child, nesting + 1);
        } else if (quest->fits(quest, &child)) {
            bool is_new = !quest->found_count || type_size(&child) != type_size(&quest->found);
            quest->found_count += is_new;
            quest->found = child;
        }
    }
}

/* A name that stands for two things is no answer. */
static bool find_one(quest *quest, Dwarf *dwarf) {
    Dwarf_Die unit_die;
    for (Dwarf_CU *unit = NULL; libdw_next_unit(dwarf, &unit, &unit_die);) {
        look_in(quest, &unit_die, 0);
    }
    return quest->found_count == 1;
}

static bool is_definition(const quest *quest, Dwarf_Die *die) {
    return type_is_record(die) && !has_attribute(die, DW_AT_declaration) &&
           !strcmp(die_name(die), quest->name);
}

/* Each site of a leak asks the same, and the answer takes a pass through the whole file. */
typedef struct outcome {
    bool is_found;
    Dwarf_Die found;
} outcome;

static handles outcomes = {.record_size = sizeof(outcome)};

static bool find_once(quest quest, Dwarf *dwarf, Dwarf_Die *found) {
    uint64_t key = hash_add(hash_add(hash_add(0, (uintptr_t)dwarf), quest.address), quest.size);
    key = hash_add_string(key, quest.name ? quest.name : "");
    outcome fresh, *known = handles_find(&outcomes, key);
    if (!known) {
        fresh.is_found = find_one(&quest, dwarf);
        fresh.found = quest.found;
        known = handles_add(&outcomes, key);
        known = known ? known : &fresh;
        *known = fresh;
    }
    *found = known->is_found ? known->found : *found;
    return known->is_found;
}

void type_complete(Dwarf_Die *type) {
    if (type_is_record(type) && has_attribute(type, DW_AT_declaration)) {
        find_once((quest){.name = die_name(type), .fits = is_definition},
                  dw->dwarf_cu_getdwarf(type->cu), type);
    }
}

bool type_member_at(Dwarf_Die *record, size_t offset, Dwarf_Die *member, size_t *start) {
    bool is_found = false;
    Dwarf_Die child, type;
    for (int end = dw->dwarf_child(record, &child); !end;
         end = dw->dwarf_siblingof(&child, &child)) {
        Dwarf_Attribute attribute;
        Dwarf_Word place;
        if (dw->dwarf_formudata(dw->dwarf_attr(&child, DW_AT_data_member_location, &attribute),
                                &place) != 0 ||
            place > offset || !type_of(&child, &type)) {
            continue;
        }
        /* One of unknown size is a flexible array, or a class that is only declared. */
        size_t size = type_size(&type);
        if (size == 0 || offset + sizeof(void *) <= place + size) {
            *member = child;
            *start = place;
            is_found = true;
        }
    }
    return is_found;
}

static bool is_the_global(const quest *quest, Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    Dwarf_Op *steps;
    Dwarf_Die type;
    size_t count;
    if (dw->dwarf_tag(die) != DW_TAG_variable ||
        (quest->name && strcmp(die_name(die), quest->name) != 0) ||
        !dw->dwarf_attr(die, DW_AT_location, &attribute) ||
        dw->dwarf_getlocation_addr(&attribute, 0, &steps, &count, 1) != 1 || count == 0) {
        return false;
    }
    if (steps->atom == DW_OP_addr) {
        return steps->number == quest->address;
    }
    /* A thread-local's address, or one that is in a table, does not stand here. */
    bool is_static = steps->atom == DW_OP_addrx ||
                     steps[count - 1].atom == DW_OP_form_tls_address ||
                     steps[count - 1].atom == DW_OP_GNU_push_tls_address;
    return is_static && type_of(die, &type) &&
           ((quest->name && !type_size(&type)) || type_size(&type) == quest->size);
}

bool global_declaration(Dwarf *dwarf, uintptr_t address, size_t size, Dwarf_Die *variable) {
    *variable = (Dwarf_Die){0};
    return find_once((quest){NULL, is_the_global, true, address, .size = size}, dwarf, variable);
}

bool type_of_global(Dwfl_Module *module, const char *name, uintptr_t address, size_t size,
                    Dwarf_Die *type) {
    Dwarf_Addr bias;
    Dwarf_Die variable = {0};
    return find_once((quest){name, is_the_global, true, address, .size = size},
                     libdw_dwarf(module, &bias), &variable) &&
           type_of(&variable, type);
}

static handles kept_types = {.record_size = sizeof(Dwarf_Die)};

type_id type_keep(const Dwarf_Die *type) {
    type_id id = (uintptr_t)type->addr;
    Dwarf_Die *kept = handles_find(&kept_types, id);
    if (!kept && !(kept = handles_add(&kept_types, id))) {
        libdw_give_up();
    }
    *kept = *type;
    return id;
}

bool type_recall(type_id id, Dwarf_Die *type) {
    const Dwarf_Die *kept = handles_find(&kept_types, id);
    if (kept) {
        *type = *kept;
    }
    return kept != NULL;
}

void types_forget(void) {
    handles_release(&outcomes);
    handles_release(&kept_types);
}
