#include "drivers/python/objects.h"

#include <string.h>

/* From typeslots.h, object.h and structmember.h. All are of the stable ABI. */
enum {
    SLOT_MAPPING_LENGTH = 4,
    SLOT_SEQUENCE_LENGTH = 45,
    SLOT_BASE = 48,
    SLOT_BASES = 49,
    SLOT_GET = 54,
    SLOT_IS_GC = 61,
    SLOT_TRAVERSE = 71,
    SLOT_MEMBERS = 72,
};
enum { IS_HEAP_TYPE = 1 << 9, HAS_GC = 1 << 14, MEMBER_OBJECT = 6, MEMBER_SLOT = 16 };

typedef struct type_head {
    python_head head;
    const char *name;
    ssize_t basic_size;
    const void *others[28], *dict;
} type_head;

typedef struct member {
    const char *name;
    int kind;
    ssize_t offset;
    int flags;
    const char *help;
} member;

size_t basic_size_of(const void *type) { return (size_t)((const type_head *)type)->basic_size; }

const char *text_of(const void *string) {
    bool is_string = string && py.is_subtype(type_of_object(string), py.string_type);
    const char *text = is_string ? py.utf8_of(string, NULL) : "";
    if (!text) {
        py.clear_error();
    }
    return text ? text : "";
}

const void *attributes_of(const void *object) {
    void *dict = py.own_dict(object, NULL);
    if (!dict) {
        py.clear_error();
    }
    py.release(dict); /* The object has it too. */
    return dict;
}

const char *name_of_type(const void *type) { return ((const type_head *)type)->name; }

const void *variables_of_type(const void *type) {
    return py.flags_of(type) & IS_HEAP_TYPE ? ((const type_head *)type)->dict : NULL;
}

const char *module_of_type(const void *type) {
    const void *dict = variables_of_type(type);
    return dict ? text_of(py.item_named(dict, "__module__")) : "";
}

/* A class that was written in C has its module in its name. */
static bool is_named(const void *type, const char *module, const char *name) {
    const char *whole = ((const type_head *)type)->name, *dot = strrchr(whole, '.');
    bool has_name = !strcmp(dot ? dot + 1 : whole, name);
    if (!has_name || !module) {
        return has_name;
    }
    if (dot) {
        return strlen(module) == (size_t)(dot - whole) && !strncmp(whole, module, strlen(module));
    }
    return !strcmp(py.flags_of(type) & IS_HEAP_TYPE ? module_of_type(type) : "builtins", module);
}

const void *base_named(const void *type, const char *module, const char *name) {
    const void *found = is_named(type, module, name) ? type : NULL;
    const python_head *bases = found ? NULL : py.slot_of(type, SLOT_BASES);
    for (ssize_t i = 0; bases && !found && i < bases->size; i++) {
        found = base_named(py.item_of_tuple(bases, i), module, name);
    }
    return found;
}

traverser traverser_of(const void *type) {
    return py.flags_of(type) & HAS_GC
               ? (traverser){py.slot_of(type, SLOT_TRAVERSE), py.slot_of(type, SLOT_IS_GC)}
               : (traverser){0};
}

void each_referent(const void *object, referent_visitor *visit, void *context) {
    traverser traverser = traverser_of(type_of_object(object));
    if (can_traverse(traverser, object)) {
        traverser.traverse(object, visit, context);
    }
}

void *field_by_getter(const void *getter, const void *object) {
    void *(*get)(const void *, const void *, const void *) = py.slot_of(py.getter_type, SLOT_GET);
    bool is_native = getter && type_of_object(getter) == py.getter_type;
    void *value = is_native ? get(getter, object, type_of_object(object)) : NULL;
    if (!value) {
        py.clear_error();
    }
    return value;
}

void *builtin_field(const void *base, const char *name, const void *object) {
    void *getter = py.attribute(base, name), *value = field_by_getter(getter, object);
    py.release(getter);
    return value;
}

const char *member_holding(const void *object, const void *value) {
    for (const void *type = type_of_object(object); type; type = py.slot_of(type, SLOT_BASE)) {
        for (const member *each = py.slot_of(type, SLOT_MEMBERS); each && each->name; each++) {
            if ((each->kind == MEMBER_OBJECT || each->kind == MEMBER_SLOT) &&
                pointer_in(object, (size_t)each->offset) == value) {
                return each->name;
            }
        }
    }
    return NULL;
}

static const void *deque_among_bases(const void *object) {
    return base_named(type_of_object(object), "collections", "deque");
}

ssize_t length_of(const void *object) {
    static const char *const sized[] = {"list",      "dict",      "set",   "tuple",
                                        "frozenset", "bytearray", "bytes", "str"};
    const void *base = NULL;
    for (size_t i = 0; !base && i < sizeof sized / sizeof *sized; i++) {
        base = base_named(type_of_object(object), "builtins", sized[i]);
    }
    base = base ? base : deque_among_bases(object);
    int slot = base == py.dict_type ? SLOT_MAPPING_LENGTH : SLOT_SEQUENCE_LENGTH;
    ssize_t (*length)(const void *) = base ? py.slot_of(base, slot) : NULL;
    return length ? length(object) : -1;
}

typedef struct counting {
    const void *type;
    ssize_t index;
    item_visitor *visit;
    void *context;
} counting;

/* From 3.12 a deque's class comes first. */
static int visit_in_deque(const void *item, void *context) {
    counting *at = context;
    bool is_class = item == at->type;
    at->type = NULL;
    return !is_class && !at->visit(at->index++, NULL, item, at->context);
}

void each_item(const void *container, item_visitor *visit, void *context) {
    const python_head *head = container;
    bool is_list = py.is_subtype(head->type, py.list_type), goes_on = true;
    const void *deque = deque_among_bases(container);
    traversal *traverse_deque = deque ? traverser_of(deque).traverse : NULL;
    if (is_list || py.is_subtype(head->type, py.tuple_type)) {
        for (ssize_t i = 0; goes_on && i < head->size; i++) {
            const void *item = (is_list ? py.item_of_list : py.item_of_tuple)(container, i);
            goes_on = !item || visit(i, NULL, item, context);
        }
    } else if (py.is_subtype(head->type, py.dict_type)) {
        void *key, *value;
        for (ssize_t at = 0, i = 0; goes_on && py.next_in_dict(container, &at, &key, &value); i++) {
            goes_on = visit(i, key, value, context);
        }
    } else if (traverse_deque) {
        traverse_deque(container, visit_in_deque, &(counting){head->type, 0, visit, context});
    }
}

static bool find_item(ssize_t index, const void *key, const void *item, void *context) {
    item_place *wanted = context;
    *wanted = item == wanted->item ? (item_place){item, key, index} : *wanted;
    return item != wanted->item;
}

item_place place_in(const void *container, const void *item) {
    item_place found = {item, NULL, -1};
    if (container) {
        each_item(container, find_item, &found);
    }
    return found;
}
