#include "drivers/python/records.h"

#include "drivers/python/blocks.h"
#include "drivers/python/bounds.h"
#include "drivers/python/objects.h"

#include <string.h>

/* A longer path runs along a chain, whose start is enough to know it by. */
enum { LONGEST_PATH = 512, LINKS_NAMED = 64 };
enum { ITEMS_SAMPLED = 8, LEVELS_OF_PARTS = 2, MOST_PARTS = 256 };

/* How a holder leads to an object. _holders/records.py mirrors these. */
typedef enum link_kind { UNWRITTEN, ATTRIBUTE, INDEX, KEY, OWN_DICT, VARIABLE } link_kind;

typedef struct link {
    link_kind kind;
    void *key; /* a new reference, or NULL */
} link;

void *records_add(void *list, void *made) {
    bool is_added = list && made && py.append(list, made) == 0;
    py.release(made);
    if (!is_added) {
        py.release(list);
    }
    return is_added ? list : NULL;
}

/* Any other key is given by its class. */
static void *plain_key(const void *key) {
    const void *type = type_of_object(key);
    bool is_plain = type == py.string_type || type == py.int_type || type == py.bool_type ||
                    type == py.float_type;
    return py.build("O", is_plain ? key : type);
}

static const char *builtin_attribute(const void *holder, const void *object) {
    const void *type = type_of_object(holder);
    bool is_function = type == py.function_type;
    return object == type                                            ? "__class__"
           : is_function && object == py.defaults_of(holder)         ? "__defaults__"
           : is_function && object == py.keyword_defaults_of(holder) ? "__kwdefaults__"
           : type == py.builtin_type && object == py.self_of(holder)
               ? "__self__"
               : member_holding(holder, object);
}

static link link_between(const tree *tree, const void *holder, const void *object) {
    item_place place = place_in(holder, object);
    if (place.index >= 0) {
        return place.key ? (link){KEY, plain_key(place.key)}
                         : (link){INDEX, py.build("n", place.index)};
    }
    const python_note *part = tree_part_of(tree, holder, object);
    python_variable variable = variable_holding(holder, object);
    if (part) {
        return (link){ATTRIBUTE, py.build("O", part->detail)};
    }
    if (variable.name) {
        return (link){VARIABLE, py.build("(OO)", variable.name, variable.code)};
    }
    const char *name = builtin_attribute(holder, object);
    if (name && strcmp(name, "__dict__") != 0) {
        return (link){ATTRIBUTE, py.build("s", name)};
    }
    const void *attributes = attributes_of(holder);
    place = place_in(attributes, object);
    return attributes == object ? (link){.kind = OWN_DICT}
           : place.key          ? (link){ATTRIBUTE, plain_key(place.key)}
                                : (link){.kind = UNWRITTEN};
}

static const void *code_of(const void *object) {
    const void *type = type_of_object(object);
    const void *function = type == py.method_type ? py.function_of(object) : object;
    return type_of_object(function) == py.function_type ? py.code_of(function) : py.none;
}

void *record_of(const tree *tree, const void *holder, const void *object) {
    const void *type = type_of_object(object);
    link link = holder ? link_between(tree, holder, object) : (struct link){UNWRITTEN, NULL};
    loop_block own = {0}, storage = storage_of(object);
    own = is_empty(block_around((uintptr_t)object, &own)) ? (loop_block){0} : own;
    /* A block keeps the birth of its first room, which may be the first iteration's. */
    storage.birth += storage.size > 0 && storage.birth == 0;
    bool is_array = base_named(type, "torch", "Tensor") || base_named(type, "numpy", "ndarray");
    bool is_live_reference =
        base_named(type, NULL, "ReferenceType") || base_named(type, "builtins", "weakref");
    is_live_reference = is_live_reference && content_of_cell(object) != py.none;
    return py.build("(kOiNOnkkkkkOiO)", object, type, link.kind,
                    link.key ? link.key : py.build("O", py.none), code_of(object),
                    length_of(object), bound_of(object), own.birth, storage.birth, own.stack,
                    storage.stack, is_array ? object : py.none, is_live_reference,
                    is_metaclass(type) ? object : py.none);
}

void *leakloop_python_record(const void *holder, const void *object) {
    python_hold hold = python_hold_still();
    void *record = record_of(&(tree){0}, holder, object);
    python_let_go(hold);
    return record;
}

typedef struct sample {
    ssize_t from;
    const void *parts[ITEMS_SAMPLED + LEVELS_OF_PARTS * MOST_PARTS], *first_key, *last_key;
    size_t count, asked;
} sample;

static bool take_newest(ssize_t index, const void *key, const void *item, void *context) {
    sample *sample = context;
    sample->first_key = index == 0 ? key : sample->first_key;
    sample->last_key = key;
    if (index >= sample->from && sample->count < ITEMS_SAMPLED) {
        sample->parts[sample->count++] = item;
    }
    return true;
}

static int take_any(const void *item, void *context) {
    sample *sample = context;
    sample->parts[sample->count++] = item;
    return sample->count == ITEMS_SAMPLED;
}

static int take_part(const void *part, void *context) {
    sample *sample = context;
    if (sample->asked < MOST_PARTS && birth_of(part)) {
        sample->parts[sample->count++] = part;
    }
    return ++sample->asked >= MOST_PARTS;
}

/* The newest first. */
static void *records_of(const tree *tree, const void *const *objects, size_t count) {
    void *list = py.new_list(0);
    while (count-- > 0) {
        list = records_add(list, record_of(tree, NULL, objects[count]));
    }
    return list;
}

/* Its newest items, what was made for them, its first key, and the parts of its last. */
static void *record_of_contents(const tree *tree, const void *container) {
    static sample of_items, of_key;
    of_items = (sample){.from = length_of(container) - ITEMS_SAMPLED};
    of_key = (sample){0};
    each_item(container, take_newest, &of_items);
    if (container && py.is_subtype(type_of_object(container), py.set_type)) {
        each_referent(container, take_any, &of_items);
    }
    if (of_items.last_key) {
        each_item(of_items.last_key, take_newest, &of_key);
    }
    size_t items = of_items.count;
    for (size_t level = 0, next = 0; level < LEVELS_OF_PARTS; level++) {
        of_items.asked = 0;
        for (size_t end = of_items.count; next < end; next++) {
            each_referent(of_items.parts[next], take_part, &of_items);
        }
    }
    return py.build("(NNNN)", records_of(tree, of_items.parts, items),
                    records_of(tree, of_items.parts + items, of_items.count - items),
                    records_of(tree, &of_items.first_key, of_items.first_key != NULL),
                    records_of(tree, of_key.parts, of_key.count));
}

void *record_of_path(const tree *tree, object_id last, const void *fixtures) {
    static object_id backwards[LONGEST_PATH];
    size_t length = 0;
    for (object_id id = last; id != NO_OBJECT; id = tree->parents.items[id]) {
        backwards[length++ % LONGEST_PATH] = id;
    }
    void *steps = py.new_list(0);
    const void *holder = NULL;
    for (size_t i = 0; i < length && i < LONGEST_PATH; i++) {
        const void *object = tree->objects.items[backwards[(length - 1 - i) % LONGEST_PATH]];
        steps = records_add(steps, record_of(tree, i < LINKS_NAMED ? holder : NULL, object));
        holder = object;
    }
    const python_variable *root = tree_variable_of(tree, backwards[(length - 1) % LONGEST_PATH]);
    const char *module =
        root->globals == fixtures ? NULL : text_of(py.item_named(root->globals, "__name__"));
    return py.build("(OOzNN)", root->name, root->code ? root->code : py.none, module, steps,
                    record_of_contents(tree, holder));
}
