/* The OpenCL layer. The loader routes every call through it, whether the program linked the loader
 * or opened it itself. Each call runs as own work, so the driver's caches and threads are not
 * judged: what the driver holds for the program is counted as objects instead. */
#include "base/fork.h"
#include "hooks/threads.h"
#include "meters/opencl/calls.h"
#include "meters/opencl/in_flight.h"
#include "meters/opencl/objects.h"

#include <stdlib.h>
#include <string.h>

const cl_icd_dispatch *_Atomic opencl_driver;

/* OpenCL's calls take at most 14 arguments, all integers or pointers, and ignore any that are
 * passed beyond their own. So one signature serves for all. */
typedef uintptr_t word;
#define PARAMETERS                                                                                 \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k,        \
        word l, word m, word n
typedef word any_function(PARAMETERS);

typedef struct call {
    size_t offset; /* in the dispatch table */
    action action;
    unsigned detail;
    word with[14];
} call;

static word pass_on(const call *call) {
    any_function *function;
    memcpy(&function, (const char *)opencl_driver + call->offset, sizeof function);
    const word *w = call->with;
    return function(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12],
                    w[13]);
}

static bool succeeded(word result) { return (cl_int)result == CL_SUCCESS; }

static word created(word handle, new_object object) {
    if (handle) {
        object_created(handle, object);
    }
    return handle;
}

static void on_destruction(cl_mem memory, void *unused) {
    (void)unused;
    object_destroyed((word)memory);
}

/* Only the driver knows when memory is really gone: a command or a mapping may outlast the release.
 * Destructors run in reverse order, so ours comes after the program's. */
static word create_memory(const call *call) {
    cl_mem memory = (cl_mem)pass_on(call), parent = NULL;
    if (!memory) {
        return 0;
    }
    new_object object = {0};
    opencl_driver->clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof object.size, &object.size, NULL);
    opencl_driver->clGetMemObjectInfo(memory, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &parent,
                                      NULL);
    object.kind = parent ? OBJECT_VIEW : (object_kind)call->detail;
    object.parent = (word)parent;
    object.awaits_destructor =
        opencl_driver->clSetMemObjectDestructorCallback(memory, on_destruction, NULL) == CL_SUCCESS;
    return created((word)memory, object);
}

static word create_several(const call *given) {
    call call = *given;
    word *objects_then_count = call.with + (call.detail == OBJECT_KERNEL ? 2 : 3);
    cl_uint own_count = 0,
            *count = objects_then_count[1] ? (cl_uint *)objects_then_count[1] : &own_count;
    objects_then_count[1] = (word)count;
    word result = pass_on(&call);
    const word *objects = (const word *)objects_then_count[0];
    for (cl_uint i = 0; succeeded(result) && objects && i < *count; i++) {
        created(objects[i], (new_object){.kind = (object_kind)call.detail});
    }
    return result;
}

/* The program can get back a handle that it has let go, from a query or in a callback. */
static word retain(const call *call) {
    word result = pass_on(call);
    if (succeeded(result) && !object_retained(call->with[0]) && call->detail != OBJECT_KINDS) {
        created(call->with[0], (new_object){.kind = (object_kind)call->detail});
    }
    return result;
}

static word enqueue(const call *call) {
    const word *with = call->with, *event = with + call->detail;
    word result = pass_on(call);
    if (call->action == MAPS ? !result : !succeeded(result)) {
        return result;
    }
    word made = *event ? created(*(const word *)*event, (new_object){.kind = OBJECT_EVENT}) : 0;
    bool has_wait_list = call->action != ENQUEUES_MARKER;
    command_enqueued(with[0], has_wait_list ? (const word *)event[-1] : NULL,
                     has_wait_list ? (cl_uint)event[-2] : 0, made);
    in_flight_enqueued((cl_command_queue)with[0]);
    if (call->action == MAPS) {
        object_attach(with[1], OBJECT_MAPPING);
    } else if (call->action == UNMAPS) {
        object_detach(with[1], OBJECT_MAPPING);
    }
    return result;
}

/* `place` is that of the callback among the arguments. */
static word with_callback(call *call, callback_kind kind, size_t place,
                          word (*carry_on)(const struct call *)) {
    uintptr_t token = in_flight_wrap(kind, call->with + place);
    word result = carry_on(call);
    if (!succeeded(result)) {
        in_flight_forget(token);
    }
    return result;
}

/* With a function of the program's own, it is that function which frees. */
static word enqueue_svm_free(call *call) {
    enum { COUNT = 1, POINTERS = 2, FUNCTION = 3 };
    const word *pointers = call->with[FUNCTION] ? NULL : (const word *)call->with[POINTERS];
    word result = with_callback(call, ON_SVM_FREE, FUNCTION, enqueue);
    for (cl_uint i = 0; succeeded(result) && pointers && i < (cl_uint)call->with[COUNT]; i++) {
        object_released(pointers[i]);
    }
    return result;
}

static word set_destructor(call *call) {
    word result = with_callback(call, ON_DESTRUCTION, 1, pass_on);
    if (succeeded(result)) {
        object_attach(call->with[0], OBJECT_DESTRUCTOR);
    }
    return result;
}

static word carry_out(call *call) {
    const word *with = call->with;
    switch (call->action) {
    case CREATES:
        return created(pass_on(call), (new_object){.kind = (object_kind)call->detail});
    case CREATES_MEMORY:
        return create_memory(call);
    case CREATES_SEVERAL:
        return create_several(call);
    case CREATES_USER_EVENT:
        return created(pass_on(call),
                       (new_object){.kind = OBJECT_EVENT, .is_unset_user_event = true});
    case ALLOCATES_SVM:
        return created(pass_on(call), (new_object){.kind = OBJECT_SVM, .size = with[2]});
    case ENQUEUES:
    case ENQUEUES_MARKER:
    case MAPS:
    case UNMAPS:
        return enqueue(call);
    case ENQUEUES_SVM_FREE:
        return enqueue_svm_free(call);
    case SETS_EVENT_CALLBACK:
        return with_callback(call, ON_EVENT, 2, pass_on);
    case SETS_DESTRUCTOR:
        return set_destructor(call);
    case RETAINS:
        return retain(call);
    case RELEASES:
        object_released(with[0]);
        break;
    case FREES_SVM:
        object_released(with[1]);
        break;
    case SETS_USER_EVENT:
        if ((cl_int)with[1] <= CL_COMPLETE) {
            user_event_set(with[0]);
        }
        break;
    case ENQUEUES_WAIT:
        command_enqueued(with[0], (const word *)with[2], (cl_uint)with[1], 0);
        break;
    case PASSES:
        break;
    }
    return pass_on(call);
}

static word intercept(call *call) {
    fork_notice();
    own_work_begin();
    word result = carry_out(call);
    own_work_end();
    return result;
}

#define DEFINE(function, action, detail)                                                           \
    static word layer_##function(PARAMETERS) {                                                     \
        return intercept(&(call){offsetof(cl_icd_dispatch, function),                              \
                                 action,                                                           \
                                 detail,                                                           \
                                 {a, b, c, d, e, f, g, h, i, j, k, l, m, n}});                     \
    }
OPENCL_CALLS(DEFINE)

/* The layer's entry points, as cl_layer.h has them; older headers lack that file. */
EXPORT cl_int clGetLayerInfo(cl_uint name, size_t room, void *value, size_t *size);
EXPORT cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *next, cl_uint *own_entries,
                          const cl_icd_dispatch **own);
EXPORT cl_int clInitLayerWithProperties(cl_uint entries, const cl_icd_dispatch *next,
                                        cl_uint *own_entries, const cl_icd_dispatch **own,
                                        const cl_ulong *properties);

cl_int clGetLayerInfo(cl_uint name, size_t room, void *value, size_t *size) {
    enum { API_VERSION = 0x4240 };
    static const cl_uint version = 100;
    if (name != API_VERSION || (value && room < sizeof version)) {
        return CL_INVALID_VALUE;
    }
    if (value) {
        memcpy(value, &version, sizeof version);
    }
    if (size) {
        *size = sizeof version;
    }
    return CL_SUCCESS;
}

static cl_int start_layer(cl_uint entries, const cl_icd_dispatch *next, cl_uint *own_entries,
                          const cl_icd_dispatch **own) {
    static any_function *table[sizeof(cl_icd_dispatch) / sizeof(any_function *)];
    enum { ENTRIES = sizeof table / sizeof *table };
    if (opencl_driver || !next || !own_entries || !own) {
        return CL_INVALID_VALUE;
    }
    *own_entries = entries < ENTRIES ? entries : ENTRIES;
    memcpy(table, next, *own_entries * sizeof *table);
#define INSTALL(function, action, detail)                                                          \
    table[offsetof(cl_icd_dispatch, function) / sizeof *table] = layer_##function;
    OPENCL_CALLS(INSTALL)
    *own = (const cl_icd_dispatch *)table;
    opencl_driver = next;
    opencl_layer_has_started = true;
    return CL_SUCCESS;
}

/* Loaders from 2026 on know only this one. No property concerns a layer that is never unloaded. */
cl_int clInitLayerWithProperties(cl_uint entries, const cl_icd_dispatch *next, cl_uint *own_entries,
                                 const cl_icd_dispatch **own, const cl_ulong *properties) {
    (void)properties;
    return start_layer(entries, next, own_entries, own);
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *next, cl_uint *own_entries,
                   const cl_icd_dispatch **own) {
    return start_layer(entries, next, own_entries, own);
}

/* The loader reads this variable at the program's first call. Under its bare name the library is
 * found in a process that has it already, and quietly missed in a child that has not. */
__attribute__((constructor)) static void offer_layer(void) {
    const char *others = getenv("OPENCL_LAYERS");
    if (others && strstr(others, LIBRARY_FILE)) {
        return;
    }
    text layers = {0};
    text_format(&layers, "%s%s" LIBRARY_FILE, others ? others : "", others && *others ? ":" : "");
    setenv("OPENCL_LAYERS", text_string(&layers), 1);
    text_release(&layers);
}
