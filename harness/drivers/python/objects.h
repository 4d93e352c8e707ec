/* Reads Python's objects by borrowed pointers, without running any of the program's code. All of it
 * is for use between python_hold_still() and python_let_go(). */
#ifndef LEAKLOOP_DRIVERS_PYTHON_OBJECTS_H
#define LEAKLOOP_DRIVERS_PYTHON_OBJECTS_H

#include "drivers/python/api.h"

/* The class of that name that the type is or derives from, or NULL. `module` may be NULL for any.
 */
const void *base_named(const void *type, const char *module, const char *name);

/* "" for one of CPython's own. */
const char *module_of_type(const void *type);

const char *name_of_type(const void *type);

static inline bool is_metaclass(const void *type) {
    return py.flags_of(type) & 1UL << 31; /* Py_TPFLAGS_TYPE_SUBCLASS */
}

/* Of a class that was made at run time; else NULL. */
const void *variables_of_type(const void *type);

size_t basic_size_of(const void *type);

/* "" for what is no string, or has no UTF-8. */
const char *text_of(const void *string);

/* For what the object refers to, as the collector sees it. It returns 0 to go on. */
typedef int referent_visitor(const void *referent, void *context);
typedef int traversal(const void *object, referent_visitor *visit, void *context);

/* How to find an object's referents; it may be kept for all objects of the type. */
typedef struct traverser {
    traversal *traverse;
    int (*applies)(const void *object); /* NULL if it always does */
} traverser;

traverser traverser_of(const void *type);

static inline bool can_traverse(traverser traverser, const void *object) {
    return traverser.traverse && (!traverser.applies || traverser.applies(object));
}

void each_referent(const void *object, referent_visitor *visit, void *context);

/* The dict of its attributes, or NULL. CPython makes that on the first asking, as for vars(). */
const void *attributes_of(const void *object);

/* A field of one of CPython's own classes, past whatever a subclass has put over it. It is NULL or
 * a new reference. */
void *builtin_field(const void *base, const char *name, const void *object);

/* The same by a getter that is written in C, and NULL for any other descriptor. */
void *field_by_getter(const void *getter, const void *object);

/* The name of the slot or member that holds the value, or NULL. */
const char *member_holding(const void *object, const void *value);

/* Of a built-in container, string or buffer; else -1. */
ssize_t length_of(const void *object);

/* The items of a list, tuple or deque in their order, or the values of a dict. `key` is NULL unless
 * it is a dict. It returns false to stop. */
typedef bool item_visitor(ssize_t index, const void *key, const void *item, void *context);
void each_item(const void *container, item_visitor *visit, void *context);

typedef struct item_place {
    const void *item, *key;
    ssize_t index; /* -1 if it is not there */
} item_place;

/* `container` may be any object, or NULL. */
item_place place_in(const void *container, const void *item);

#endif
