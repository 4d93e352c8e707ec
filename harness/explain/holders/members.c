#include "explain/holders/members.h"

#include <dwarf.h>

enum { MOST_HOPS = 12, MAX_NESTING = 64 };

/* make_shared puts the object behind its counts. */
enum { SHARED_COUNTS = 16 };

typedef enum pointing { TO_ONE, TO_REFERRED, TO_SHARED, TO_ITEMS, TO_UNKNOWN } pointing;

/* The way from the start of an object to one pointer in it. */
typedef struct hop {
    Dwarf_Die target;
    pointing pointing;
    size_t suffix_length;
    const char *container;
} hop;

static pointing pointing_of(const char *container, Dwarf_Die *pointer) {
    if (!container) {
        return libdw_load()->dwarf_tag(pointer) == DW_TAG_pointer_type ? TO_ONE : TO_REFERRED;
    }
    return !strncmp(container, "vector<", 7)        ? TO_ITEMS
           : !strncmp(container, "unique_ptr<", 11) ? TO_ONE
           : !strncmp(container, "shared_ptr<", 11) ? TO_SHARED
                                                    : TO_UNKNOWN;
}

static void add_index(text *out, size_t *offset, size_t size) {
    text_format(out, "[%zu]", *offset / size);
    *offset %= size;
}

/* Returns false if it finds no pointer there. The fields of standard types are left out. */
static bool descend(text *out, const char *joint, Dwarf_Die type, size_t offset, hop *hop) {
    Dwarf_Die member;
    *hop = (struct hop){.pointing = TO_UNKNOWN};
    for (int nesting = 0; nesting < MAX_NESTING && !type_is_pointer(&type); nesting++) {
        size_t start = 0;
        if (libdw_load()->dwarf_tag(&type) == DW_TAG_array_type) {
            if (!type_of(&type, &type) || !type_size(&type)) {
                return false;
            }
            add_index(out, &offset, type_size(&type));
            hop->container = NULL;
            joint = ".";
            continue;
        }
        type_complete(&type);
        bool is_standard = type_is_standard(&type);
        hop->container = !is_standard ? NULL : hop->container ? hop->container : die_name(&type);
        offset = is_standard && !strncmp(die_name(&type), "shared_ptr<", 11) ? 0 : offset;
        if (!type_is_record(&type) || !type_member_at(&type, offset, &member, &start) ||
            !type_of(&member, &type)) {
            return false;
        }
        if (!is_standard && *die_name(&member)) {
            /* gcc puts this before the names of what a lambda has captured. */
            text_format(out, "%s%s", joint,
                        die_name(&member) + strspn(die_name(&member), "_") / 2 * 2);
            joint = ".";
        }
        offset -= start;
    }
    if (type_is_pointer(&type) && offset == 0 && type_of(&type, &hop->target)) {
        hop->pointing = pointing_of(hop->container, &type);
        type_complete(&hop->target);
    }
    return type_is_pointer(&type);
}

typedef struct link {
    span wanted;
    uintptr_t address, value; /* of the first word that points there, or to its very start */
} link;

static void find_link(uintptr_t address, const uintptr_t *words, size_t count, void *context) {
    link *link = context;
    for (size_t i = 0; i < count && link->value != link->wanted.start; i++) {
        if (span_holds(link->wanted, words[i]) &&
            (!link->address || words[i] == link->wanted.start)) {
            link->address = address + i * sizeof *words;
            link->value = words[i];
        }
    }
}

static span span_of(const node *node) {
    return (span){node->start, node->start + (node->size ? node->size : 1)};
}

/* Goes through the block that `before` points into, at `value`, to its pointer at `address`. */
static bool hop_through(text *out, hop before, const node *block, uintptr_t value,
                        uintptr_t address, hop *next) {
    size_t size = type_size(&before.target);
    if (before.pointing == TO_SHARED && value == block->start &&
        block->size == size + SHARED_COUNTS) {
        value += SHARED_COUNTS;
    }
    if (before.pointing == TO_UNKNOWN || address < value || size == 0) {
        return false;
    }
    size_t offset = address - value, start;
    Dwarf_Die member;
    Dwarf_Attribute attribute;
    bool is_in_first = type_is_record(&before.target) && before.pointing != TO_ITEMS &&
                       type_member_at(&before.target, offset, &member, &start);
    /* Past the end of a class with virtual functions lies a subclass, and no second item. */
    if (!is_in_first && before.pointing != TO_ITEMS &&
        (block->size % size != 0 ||
         libdw_load()->dwarf_attr(&before.target, DW_AT_containing_type, &attribute))) {
        return false;
    }
    if (!is_in_first) {
        add_index(out, &offset, size);
    }
    return descend(out, is_in_first && before.pointing != TO_REFERRED ? "->" : ".", before.target,
                   offset, next);
}

/* A type that comes again is a link of a chain, whose head is what holds it. */
static size_t first_with_same_target(hop *hops, size_t last) {
    const char *name = hops[last].pointing == TO_UNKNOWN ? "" : die_name(&hops[last].target);
    size_t first = 0;
    while (first < last && (!*name || hops[first].pointing == TO_UNKNOWN ||
                            strcmp(die_name(&hops[first].target), name) != 0)) {
        first++;
    }
    return first;
}

static void cut_back(members *members, size_t length) {
    members->suffix.length = length;
    text_add(&members->suffix, "");
}

void members_along(members *members, typed_root root, size_t into, const graph *graph,
                   memory *memory, const node_id *path, size_t length) {
    hop hops[MOST_HOPS];
    size_t last = 0;
    if (!root.type.addr) {
        return;
    }
    bool goes_on = descend(&members->suffix, ".", root.type, root.offset, hops);
    hops->suffix_length = members->suffix.length;
    uintptr_t value = graph->nodes.items[*path].start + into;
    /* Only what has come since growth was suspected has a stack. */
    while (goes_on && last + 1 < length && last + 1 < MOST_HOPS &&
           !graph->nodes.items[path[last]].stack) {
        const node *block = &graph->nodes.items[path[last]];
        link link = {.wanted = span_of(&graph->nodes.items[path[last + 1]])};
        memory_each_word(memory, span_of(block), 0, find_link, &link);
        goes_on = link.address && hop_through(&members->suffix, hops[last], block, value,
                                              link.address, &hops[last + 1]);
        if (goes_on) {
            hops[++last].suffix_length = members->suffix.length;
            value = link.value;
            goes_on = first_with_same_target(hops, last) == last;
            last = first_with_same_target(hops, last);
        }
    }
    members->points_to_record =
        hops[last].pointing != TO_UNKNOWN && type_is_record(&hops[last].target);
    members->container = hops[last].container;
    members->passed = last;
    /* One slot of a table stands for all. */
    cut_back(members, hops[last].suffix_length);
    const char *suffix = text_string(&members->suffix);
    if (members->suffix.length > 0 && suffix[members->suffix.length - 1] == ']') {
        cut_back(members, (size_t)(strrchr(suffix, '[') - suffix));
        members->container = last > 0 && members->suffix.length == hops[last - 1].suffix_length
                                 ? hops[last - 1].container
                                 : NULL;
    }
}
