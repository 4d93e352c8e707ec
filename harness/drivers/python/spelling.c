#include "drivers/python/spelling.h"

#include "drivers/python/blocks.h"
#include "drivers/python/objects.h"
#include "drivers/python/variables.h"

/* A longer container holds data, and not the parts of a program. */
enum { DEEPEST = 6, LONGEST_CONTAINER = 256, MOST_VISITS = 20000, LONGEST_NAME = 200 };

typedef struct walk {
    const void *wanted, *variable;
    const void *path[DEEPEST + 1];
    size_t length, limit, visits;
} walk;

/* Returns whether the path ends at the wanted object. */
static int descend(const void *object, void *context) {
    walk *walk = context;
    const void *type = type_of_object(object);
    if (!traverser_of(type).traverse || ++walk->visits > MOST_VISITS) {
        return false;
    }
    walk->path[walk->length++] = object;
    bool is_code = type == py.module_type || type == py.function_type || is_metaclass(type);
    /* A young object is an item, whose references a dict of our making would hide. */
    if (object != walk->wanted && walk->length <= walk->limit && !is_code && !birth_of(object) &&
        length_of(object) <= LONGEST_CONTAINER) {
        each_referent(object, descend, walk);
    }
    bool is_found = walk->path[walk->length - 1] == walk->wanted;
    walk->length -= !is_found;
    return is_found;
}

static void try_variable(python_variable variable, void *context) {
    walk *walk = context;
    if (!walk->variable && descend(variable.value, walk)) {
        walk->variable = variable.name;
    }
}

/* Returns false for a link that cannot be written. */
static bool add_link(text *out, const void *holder, const void *object, bool is_of_attributes) {
    item_place place = place_in(holder, object);
    if (place.index >= 0 && !place.key) {
        text_format(out, "[%zd]", place.index);
        return true;
    }
    const char *name = place.key ? text_of(place.key) : member_holding(holder, object);
    if (!place.key && attributes_of(holder) == object) {
        return true;
    }
    name = name ? name : text_of(place_in(attributes_of(holder), object).key);
    text_format(out, place.key && !is_of_attributes ? "['%s']" : ".%s", name);
    return *name;
}

bool spelling_add(text *out, const void *object) {
    walk walk = {.wanted = object};
    for (; !walk.variable && walk.limit <= DEEPEST && walk.visits < MOST_VISITS; walk.limit++) {
        each_variable(true, try_variable, &walk);
    }
    text spelled = {0};
    bool is_whole = walk.variable;
    for (size_t i = 1; is_whole && i < walk.length; i++) {
        is_whole = add_link(&spelled, walk.path[i - 1], walk.path[i],
                            i > 1 && attributes_of(walk.path[i - 2]) == walk.path[i - 1]);
    }
    is_whole &= spelled.length < LONGEST_NAME;
    if (is_whole) {
        text_format(out, "`%s%s`, ", text_of(walk.variable), text_string(&spelled));
    }
    text_release(&spelled);
    return is_whole;
}
