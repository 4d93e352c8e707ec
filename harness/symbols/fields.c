/* The way through an object's members to one pointer. */
#include "symbols/debug_file.h"
#include "symbols/types.h"

#include <dwarf.h>

/* Bounds the recursion on a malformed file. */
enum { MAX_NESTING = 64 };

static pointing pointing_of(const char *container, Dwarf_Die *pointer) {
    if (!container) {
        return dw->dwarf_tag(pointer) == DW_TAG_pointer_type ? TO_ONE : TO_REFERRED;
    }
    return !strncmp(container, "vector<", 7)        ? TO_ITEMS
           : !strncmp(container, "unique_ptr<", 11) ? TO_ONE
           : !strncmp(container, "shared_ptr<", 11) ? TO_SHARED
                                                    : TO_UNKNOWN;
}

static void describe_target(Dwarf_Die *target, member_path *field) {
    Dwarf_Attribute attribute;
    type_complete(target);
    field->target = type_keep(target);
    field->target_name = die_name(target);
    field->target_size = type_size(target);
    field->target_is_record = type_is_record(target);
    field->target_is_virtual = dw->dwarf_attr(target, DW_AT_containing_type, &attribute) != NULL;
}

/* Returns false if it finds no pointer there. */
static bool descend(text *out, Dwarf_Die type, size_t offset, member_path *field) {
    Dwarf_Die member, target;
    for (int nesting = 0; nesting < MAX_NESTING && !type_is_pointer(&type); nesting++) {
        size_t start = 0;
        if (dw->dwarf_tag(&type) == DW_TAG_array_type) {
            if (!type_of(&type, &type) || !type_size(&type)) {
                return false;
            }
            text_format(out, "[%zu]", offset / type_size(&type));
            offset %= type_size(&type);
            field->container = NULL;
            continue;
        }
        type_complete(&type);
        bool is_standard = type_is_standard(&type);
        field->container = !is_standard       ? NULL
                           : field->container ? field->container
                                              : die_name(&type);
        offset = is_standard && !strncmp(die_name(&type), "shared_ptr<", 11) ? 0 : offset;
        if (!type_is_record(&type) || !type_member_at(&type, offset, &member, &start) ||
            !type_of(&member, &type)) {
            return false;
        }
        if (!is_standard && *die_name(&member)) {
            /* gcc puts this before the names of what a lambda has captured. */
            text_format(out, ".%s", die_name(&member) + strspn(die_name(&member), "_") / 2 * 2);
        }
        offset -= start;
    }
    if (type_is_pointer(&type) && offset == 0 && type_of(&type, &target)) {
        field->pointing = pointing_of(field->container, &type);
        describe_target(&target, field);
    }
    return type_is_pointer(&type);
}

void answer_field(const reply *reply) {
    static text path; /* Static, since the work may be left half way. */
    size_t offset = reply->query->offset, start;
    Dwarf_Die type, member;
    if (type_recall(reply->query->type, &type)) {
        member_path field = {.is_in_member = type_is_record(&type) &&
                                             type_member_at(&type, offset, &member, &start)};
        path.length = 0;
        field.is_pointer = descend(&path, type, offset, &field);
        field.path = text_string(&path);
        reply_add(reply, (answer){.field = field});
    }
}
