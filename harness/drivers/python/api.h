/* The few functions of CPython that the library calls. It does not link with them. */
#ifndef LEAKLOOP_DRIVERS_PYTHON_API_H
#define LEAKLOOP_DRIVERS_PYTHON_API_H

#include <stddef.h>
#include <sys/types.h>

typedef struct python_functions {
    void *(*call)(void *callable);
    void (*release)(void *object);
    ssize_t (*length_of)(const void *object);
    void *(*item_of_list)(void *list, ssize_t index);
    void *(*item_of_tuple)(void *tuple, ssize_t index);
    int (*set_item)(void *list, ssize_t index, void *stolen);
    void *(*new_list)(ssize_t length);
    int (*append)(void *list, void *item);
    int (*is_subtype)(const void *type, const void *base);
    void (*retain)(void *object);
    void *tuple_type, *none;
    int (*take_gil)(void);
    void (*give_gil)(int state);
    int (*add_audit_hook)(int (*hook)(const char *event, void *arguments, void *context),
                          void *context);
} python_functions;

/* NULL if any is missing. */
const python_functions *python_api(void);

/* With the GIL. Returns 0, or -1 with an exception set. */
int python_call_for_effect(void *callable);

#endif
