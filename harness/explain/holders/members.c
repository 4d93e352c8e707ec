#include "explain/holders/members.h"

#include "stacks/queries.h"

enum { MOST_HOPS = 12 };

/* make_shared puts the object behind its counts. */
enum { SHARED_COUNTS = 16 };

typedef struct hop {
    member_path field;
    size_t suffix_length;
} hop;

static member_path field_at(type_id type, size_t offset) {
    answer answer;
    queries_ask_one((query){.kind = QUERY_FIELD, .type = type, .offset = offset}, &answer);
    return answer.field;
}

/* Returns false if the field is no pointer. */
static bool add_field(text *out, const char *joint, const member_path *field) {
    const char *path = field->path ? field->path : "";
    text_format(out, "%s%s", *path == '.' ? joint : "", path + (*path == '.'));
    return field->is_pointer;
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
static bool hop_through(text *out, member_path before, const node *block, uintptr_t value,
                        uintptr_t address, member_path *next) {
    size_t size = before.target_size;
    if (before.pointing == TO_SHARED && value == block->start &&
        block->size == size + SHARED_COUNTS) {
        value += SHARED_COUNTS;
    }
    if (before.pointing == TO_UNKNOWN || address < value || size == 0) {
        return false;
    }
    size_t offset = address - value;
    if (before.pointing != TO_ITEMS) {
        *next = field_at(before.target, offset);
        if (next->is_in_member) {
            return add_field(out, before.pointing == TO_REFERRED ? "." : "->", next);
        }
        /* Past the end of a class with virtual functions lies a subclass, and no second item. */
        if (block->size % size != 0 || before.target_is_virtual) {
            return false;
        }
    }
    text_format(out, "[%zu]", offset / size);
    *next = field_at(before.target, offset % size);
    return add_field(out, ".", next);
}

/* A type that comes again is a link of a chain, whose head is what holds it. */
static size_t first_with_same_target(const hop *hops, size_t last) {
    const char *name = hops[last].field.target_name;
    size_t first = 0;
    while (first < last && (!name || !*name || !same_string(hops[first].field.target_name, name))) {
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
    if (!root.type) {
        return;
    }
    hops->field = field_at(root.type, root.offset);
    bool goes_on = add_field(&members->suffix, ".", &hops->field);
    hops->suffix_length = members->suffix.length;
    uintptr_t value = graph->nodes.items[*path].start + into;
    /* Only what has come since growth was suspected has a stack. */
    while (goes_on && last + 1 < length && last + 1 < MOST_HOPS &&
           !graph->nodes.items[path[last]].stack) {
        const node *block = &graph->nodes.items[path[last]];
        link link = {.wanted = span_of(&graph->nodes.items[path[last + 1]])};
        memory_each_word(memory, span_of(block), 0, find_link, &link);
        goes_on = link.address && hop_through(&members->suffix, hops[last].field, block, value,
                                              link.address, &hops[last + 1].field);
        if (goes_on) {
            hops[++last].suffix_length = members->suffix.length;
            value = link.value;
            goes_on = first_with_same_target(hops, last) == last;
            last = first_with_same_target(hops, last);
        }
    }
    members->points_to_record = hops[last].field.target_is_record;
    members->container = hops[last].field.container;
    members->passed = last;
    /* One slot of a table stands for all. */
    cut_back(members, hops[last].suffix_length);
    const char *suffix = text_string(&members->suffix);
    if (members->suffix.length > 0 && suffix[members->suffix.length - 1] == ']') {
        cut_back(members, (size_t)(strrchr(suffix, '[') - suffix));
        members->container = last > 0 && members->suffix.length == hops[last - 1].suffix_length
                                 ? hops[last - 1].field.container
                                 : NULL;
    }
}
