#include "drivers/python/excused.h"

#include "drivers/python/blocks.h"
#include "drivers/python/objects.h"
#include "model/known_holders.h"

#include <string.h>

enum { DEEPEST = 4 };

typedef struct excuse {
    const char *name, *words;
    excused_visitor *visit;
    unsigned depth;
} excuse;

/* What is left of the dotted name after `part`: "" if the name ends in it, or NULL if they differ.
 */
static const char *rest_after(const char *name, const char *part) {
    size_t shared = 0;
    while (name && name[shared] && name[shared] == part[shared]) {
        shared++;
    }
    if (!name || !name[shared]) {
        return name && (!shared || !part[shared] || part[shared] == '.') ? "" : NULL;
    }
    return !part[shared] && name[shared] == '.' ? name + shared + 1 : NULL;
}

/* Any other object may be the user's, and so is excused only by a name of its own. */
static bool is_plain_storage(const void *object) {
    const char *module = module_of_type(type_of_object(object));
    return !strcmp(module, "weakref") || !strcmp(module, "collections") ||
           (!*module && length_of(object) >= 0);
}

static int visit_if_private(const void *object, void *context);

static void visit_within(const void *object, excuse *excuse) {
    if (!traverser_of(type_of_object(object)).traverse || !is_plain_storage(object)) {
        return;
    }
    if (length_of(object) >= 0) {
        excuse->visit(object, excuse->name, excuse->words);
    }
    if (++excuse->depth < DEEPEST) {
        each_referent(object, visit_if_private, excuse);
    }
    excuse->depth--;
}

/* What is young is an item, and what others refer to as well may be theirs. */
static int visit_if_private(const void *object, void *context) {
    if (references_to(object) == 1 && !birth_of(object)) {
        visit_within(object, context);
    }
    return 0;
}

/* `rest` is one variable's name, or "" for all. An object may have been handed a container of the
 * user's, which then has another reference. */
static void visit_variables(const void *variables, const char *rest, bool is_of_object,
                            excuse excuse) {
    void *name, *value;
    for (ssize_t at = 0; rest && variables && py.next_in_dict(variables, &at, &name, &value);) {
        if (*rest          ? !strcmp(text_of(name), rest)
            : is_of_object ? references_to(value) == 1
                           : strncmp(text_of(name), "__", 2) != 0) {
            visit_within(value, &excuse);
        }
    }
}

static const char *rest_after_class(const char *name, const void *type) {
    return *module_of_type(type)
               ? rest_after(rest_after(name, module_of_type(type)), name_of_type(type))
               : NULL;
}

static void visit_object(const void *object, excuse excuse) {
    const void *type = type_of_object(object);
    if (type == py.module_type) {
        const void *variables = py.dict_of_module(object),
                   *name = py.item_named(variables, "__name__");
        visit_variables(variables, name ? rest_after(excuse.name, text_of(name)) : NULL, false,
                        excuse);
    } else if (is_metaclass(type)) {
        visit_variables(variables_of_type(object), rest_after_class(excuse.name, object), false,
                        excuse);
    } else if (rest_after_class(excuse.name, type) && !birth_of(object)) {
        /* A young one is an item, whose references a dict of our making would hide. */
        visit_variables(attributes_of(object), rest_after_class(excuse.name, type), true, excuse);
    }
}

bool excused_may_be_of(const void *type, const suppression *of_user) {
    bool may = type == py.module_type || is_metaclass(type);
    for (const known_holder *row = known_holders; row < known_holders + known_holder_count; row++) {
        may |= row->kind == KNOWN_PACKAGE && rest_after_class(row->owner, type);
    }
    for (const suppression *each = of_user; each; each = each->next) {
        may |= each->is_holder && rest_after_class(each->pattern, type);
    }
    return may;
}

void excused_each_container(const void *object, const suppression *of_user,
                            excused_visitor *visit) {
    for (const known_holder *row = known_holders; row < known_holders + known_holder_count; row++) {
        if (row->kind == KNOWN_PACKAGE) {
            visit_object(object, (excuse){row->owner, row->words, .visit = visit});
        }
    }
    for (const suppression *each = of_user; each; each = each->next) {
        if (each->is_holder) {
            visit_object(object, (excuse){each->pattern, .visit = visit});
        }
    }
}
