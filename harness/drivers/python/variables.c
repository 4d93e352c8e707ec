#include "drivers/python/variables.h"

#include "drivers/python/objects.h"
#include "stacks/python_frames.h"
#include "stacks/vendored.h"

#include <string.h>

typedef struct visit {
    bool of_user;
    variable_visitor *variable;
    void (*namespace)(const void *object, void *context);
    void *context;
} visit;

static bool is_users_file(const char *file) {
    return !python_is_leakloops(file) && !python_is_library(file) && !is_vendored(file);
}

static const char *file_of(const void *code) {
    return text_of(pointer_in(code, (size_t)python_frames_layout()->file));
}

bool is_users_function(const void *function) {
    return is_users_file(file_of(py.code_of(function)));
}

static void each_in_frame(const char *frame, variable_visitor *visit, void *context) {
    enum { TAG_BITS = 3 }; /* from 3.14; with both, it is a number and no pointer */
    const python_layout *layout = python_frames_layout();
    python_variable found = {.code = python_code_of(frame),
                             .globals = pointer_in(frame, (size_t)layout->globals)};
    const uintptr_t *slot = (const uintptr_t *)(frame + layout->variables);
    for (size_t group = 0; found.code && group < NAME_GROUPS && layout->names[group] > 0; group++) {
        const python_head *names = pointer_in(found.code, (size_t)layout->names[group]);
        for (ssize_t i = 0; names->type == py.tuple_type && i < names->size; i++, slot++) {
            found.name = py.item_of_tuple(names, i);
            found.value = (const void *)(*slot & ~(uintptr_t)TAG_BITS);
            if (found.value && (*slot & TAG_BITS) != TAG_BITS) {
                visit(found, context);
            }
        }
    }
}

static void visit_past_cell(python_variable variable, void *context) {
    const visit *to = context;
    if (type_of_object(variable.value) == py.cell_type) {
        variable.value = content_of_cell(variable.value);
    }
    if (variable.value) {
        to->variable(variable, to->context);
    }
}

typedef void frame_visitor(const char *frame, const char *file, visit *to);

/* The other threads wait for the GIL or run C, and either way their frames stand still. */
static void each_frame(frame_visitor *visit_frame, visit *to) {
    void *own = py.this_thread(), *other = py.first_thread(py.this_interpreter());
    for (void *thread = own; thread && python_frames_layout();) {
        for (const char *frame = python_innermost_frame(thread); frame;
             frame = pointer_in(frame, (size_t)python_frames_layout()->caller)) {
            const void *code = python_code_of(frame);
            const void *name = code ? pointer_in(code, (size_t)python_frames_layout()->name) : NULL;
            if (code && !python_is_shim(text_of(name), file_of(code)) &&
                !python_is_leakloops(file_of(code))) {
                visit_frame(frame, file_of(code), to);
            }
        }
        other = other == own ? py.next_thread(other) : other;
        thread = other;
        other = other ? py.next_thread(other) : NULL;
    }
}

static void visit_locals(const char *frame, const char *file, visit *to) {
    if (is_users_file(file) == to->of_user) {
        each_in_frame(frame, visit_past_cell, to);
    }
}

void each_variable_in(const void *dict, variable_visitor *visit, void *context) {
    void *name, *value;
    for (ssize_t at = 0; py.next_in_dict(dict, &at, &name, &value);) {
        if (type_of_object(name) == py.string_type) {
            visit((python_variable){name, value, .globals = dict}, context);
        }
    }
}

static void visit_globals(const char *frame, const char *file, visit *to) {
    (void)file;
    to->namespace(pointer_in(frame, (size_t)python_frames_layout()->globals), to->context);
}

void each_namespace(void (*visit_one)(const void *object, void *context), void *context) {
    void *modules = py.from_sys("modules"), *name, *module;
    for (ssize_t at = 0; modules && py.next_in_dict(modules, &at, &name, &module);) {
        visit_one(module, context);
        if (py.is_subtype(type_of_object(module), py.module_type) && py.dict_of_module(module)) {
            visit_one(py.dict_of_module(module), context);
        }
    }
    each_frame(visit_globals, &(visit){.namespace = visit_one, .context = context});
}

static void visit_module(const void *object, void *context) {
    const visit *to = context;
    if (!py.is_subtype(type_of_object(object), py.dict_type)) {
        return;
    }
    const char *file = text_of(py.item_named(object, "__file__"));
    bool is_users = *file ? is_users_file(file)
                          : !strcmp(text_of(py.item_named(object, "__name__")), "__main__");
    if (is_users == to->of_user && !python_is_leakloops(file)) {
        each_variable_in(object, to->variable, to->context);
    }
}

void each_variable(bool of_user, variable_visitor *visit_one, void *context) {
    visit to = {of_user, visit_one, .context = context};
    each_frame(visit_locals, &to);
    each_namespace(visit_module, &to);
}

static void keep_if_same(python_variable variable, void *context) {
    python_variable *wanted = context;
    *wanted = !wanted->name && variable.value == wanted->value ? variable : *wanted;
}

static int is_same(const void *referent, void *wanted) { return referent == wanted; }

python_variable variable_holding(const void *object, const void *value) {
    const python_layout *layout = python_frames_layout();
    const void *type = type_of_object(object);
    bool is_paused = type == py.generator_type || type == py.coroutine_type;
    const char *frame = NULL;
    if (layout && is_paused && layout->in_generator > 0) {
        frame = (const char *)object + layout->in_generator;
    } else if (layout && type == py.frame_type) {
        frame = layout->of_frame_object > 0 ? pointer_in(object, (size_t)layout->of_frame_object)
                                            : object;
    }
    python_variable found = {.value = value};
    /* A frame that has ended still points to the code that it has let go of. */
    if (frame && traverser_of(type).traverse(object, is_same, (void *)python_raw_code_of(frame))) {
        each_in_frame(frame, keep_if_same, &found);
    }
    return found.name ? found : (python_variable){0};
}

bool variables_are_readable(const char *name, const void *value) {
    python_variable found = {.value = value};
    each_in_frame(python_innermost_frame(py.this_thread()), keep_if_same, &found);
    return !strcmp(text_of(found.name), name);
}
