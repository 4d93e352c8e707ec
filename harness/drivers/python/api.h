/* The functions and types of CPython that the library uses. It does not link with them. */
#ifndef LEAKLOOP_DRIVERS_PYTHON_API_H
#define LEAKLOOP_DRIVERS_PYTHON_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef int audit_hook(const char *event, void *arguments, void *context);

/* clang-format off */

/* Each has its result, our name, CPython's, and its parameters. */
#define PYTHON_FUNCTIONS(X) \
    X(void *, call, PyObject_CallNoArgs, void *callable) \
    X(void, release, Py_DecRef, void *object) \
    X(void *, build, Py_BuildValue, const char *format, ...) \
    X(void *, new_list, PyList_New, ssize_t length) \
    X(void *, new_tuple, PyTuple_New, ssize_t length) \
    X(void, track, PyObject_GC_Track, const void *object) \
    X(void, untrack, PyObject_GC_UnTrack, const void *object) \
    X(void, free_untracked, PyObject_GC_Del, void *object) \
    X(int, append, PyList_Append, void *list, const void *item) \
    X(ssize_t, length_of, PyObject_Size, const void *object) \
    X(void *, item_of_list, PyList_GetItem, const void *list, ssize_t index) \
    X(void *, item_of_tuple, PyTuple_GetItem, const void *tuple, ssize_t index) \
    X(void *, item_named, PyDict_GetItemString, const void *dict, const char *name) \
    X(int, next_in_dict, PyDict_Next, const void *dict, ssize_t *at, void **key, void **value) \
    X(const char *, utf8_of, PyUnicode_AsUTF8AndSize, const void *string, ssize_t *length) \
    X(long long, number_of, PyLong_AsLongLongAndOverflow, const void *number, int *overflow) \
    X(void *, attribute, PyObject_GetAttrString, const void *object, const char *name) \
    X(void *, own_dict, PyObject_GenericGetDict, const void *object, void *unused) \
    X(void *, dict_of_module, PyModule_GetDict, const void *module) \
    X(void *, code_of, PyFunction_GetCode, const void *function) \
    X(void *, closure_of, PyFunction_GetClosure, const void *function) \
    X(void *, defaults_of, PyFunction_GetDefaults, const void *function) \
    X(void *, keyword_defaults_of, PyFunction_GetKwDefaults, const void *function) \
    X(void *, function_of, PyMethod_Function, const void *method) \
    X(void *, self_of, PyCFunction_GetSelf, const void *builtin) \
    X(void *, raise_no_memory, PyErr_NoMemory, void) \
    X(void *, new_weak_reference, PyWeakref_NewRef, const void *object, void *callback) \
    X(void *, slot_of, PyType_GetSlot, const void *type, int slot) \
    X(unsigned long, flags_of, PyType_GetFlags, const void *type) \
    X(int, is_subtype, PyType_IsSubtype, const void *type, const void *base) \
    X(void *, from_sys, PySys_GetObject, const char *name) \
    X(void, clear_error, PyErr_Clear, void) \
    X(int, enable_collector, PyGC_Enable, void) \
    X(int, disable_collector, PyGC_Disable, void) \
    X(int, take_gil, PyGILState_Ensure, void) \
    X(void, give_gil, PyGILState_Release, int state) \
    X(void *, this_thread, PyThreadState_Get, void) \
    X(void *, this_interpreter, PyInterpreterState_Get, void) \
    X(void *, first_thread, PyInterpreterState_ThreadHead, void *interpreter) \
    X(void *, next_thread, PyThreadState_Next, void *thread) \
    X(int, add_audit_hook, PySys_AddAuditHook, audit_hook *hook, void *context)

#define PYTHON_OBJECTS(X) \
    X(none, _Py_NoneStruct) X(true_, _Py_TrueStruct) X(list_type, PyList_Type) \
    X(tuple_type, PyTuple_Type) X(dict_type, PyDict_Type) X(set_type, PySet_Type) \
    X(string_type, PyUnicode_Type) X(bytes_type, PyBytes_Type) X(int_type, PyLong_Type) \
    X(bool_type, PyBool_Type) X(float_type, PyFloat_Type) X(module_type, PyModule_Type) \
    X(function_type, PyFunction_Type) X(method_type, PyMethod_Type) \
    X(builtin_type, PyCFunction_Type) X(cell_type, PyCell_Type) X(frame_type, PyFrame_Type) \
    X(generator_type, PyGen_Type) X(coroutine_type, PyCoro_Type) \
    X(getter_type, PyGetSetDescr_Type)

/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses): declarations */
#define PYTHON_FUNCTION_FIELD(result, ours, theirs, ...) result (*ours)(__VA_ARGS__);
#define PYTHON_OBJECT_FIELD(ours, theirs) void *ours;
/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct python_functions {
    PYTHON_FUNCTIONS(PYTHON_FUNCTION_FIELD)
    PYTHON_OBJECTS(PYTHON_OBJECT_FIELD)
} python_functions;

/* Whole once python_api() has returned it. */
extern __attribute__((visibility("hidden"))) python_functions py;

/* NULL if any is missing. */
const python_functions *python_api(void);

/* With the GIL. Returns 0, or -1 with an exception set. */
int python_call_for_effect(void *callable);

/* Between these two the thread has the GIL, and making an object starts no collection. As long as
 * it runs no Python code, no other thread or signal handler does, so borrowed pointers stay good.
 */
typedef struct python_hold {
    int gil, collected;
} python_hold;

python_hold python_hold_still(void);
void python_let_go(python_hold hold);

/* A PyMethodDef. */
enum { FAST_CALL = 0x80 };
typedef struct python_method {
    const char *name;
    void *(*function)(void *self, void *const *arguments, ssize_t count);
    int flags;
    const char *help;
} python_method;

/* How every object begins, and how one of variable size goes on. */
typedef struct python_head {
    ssize_t references;
    const void *type;
    ssize_t size;
} python_head;

static inline const void *type_of_object(const void *object) {
    return ((const python_head *)object)->type;
}

/* From 3.14 the upper half has flags. */
static inline uint32_t references_to(const void *object) {
    return (uint32_t)((const python_head *)object)->references;
}

static inline const void *pointer_in(const void *object, size_t offset) {
    return *(const void *const *)((const char *)object + offset);
}

/* Or of a weak reference, for which it is None once that is dead. */
static inline const void *content_of_cell(const void *cell) {
    return pointer_in(cell, offsetof(python_head, size));
}

#endif
