/* The OpenCL layer. The loader routes every call through it, whether the program linked the loader
 * or opened it itself. Each call runs as own work, so the driver's caches and threads are not
 * judged: what the driver holds for the program is counted as objects instead. */
#include "base/interpose.h"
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

static word create_kernels(call *call) {
    enum { KERNELS = 2, COUNT = 3 };
    cl_uint own_count = 0;
    call->with[COUNT] = call->with[COUNT] ? call->with[COUNT] : (word)&own_count;
    word result = pass_on(call);
    const word *kernels = (const word *)call->with[KERNELS];
    for (cl_uint i = 0; succeeded(result) && kernels && i < *(cl_uint *)call->with[COUNT]; i++) {
        created(kernels[i], (new_object){.kind = OBJECT_KERNEL});
    }
    call->with[COUNT] = 0;
    return result;
}

static word enqueue(const call *call) {
    const word *event = call->with + call->detail;
    word result = pass_on(call);
    if (call->action == MAPS ? !result : !succeeded(result)) {
        return result;
    }
    if (call->action != ENQUEUES_MARKER) {
        events_awaited((const word *)event[-1], (cl_uint)event[-2]);
    }
    if (*event) {
        created(*(const word *)*event, (new_object){.kind = OBJECT_EVENT});
    }
    in_flight_enqueued((cl_command_queue)call->with[0]);
    return result;
}

/* With a function of the program's own, it is that function which frees. */
static word enqueue_svm_free(const call *call) {
    enum { COUNT = 1, POINTERS = 2, FUNCTION = 3 };
    const word *pointers = call->with[FUNCTION] ? NULL : (const word *)call->with[POINTERS];
    for (cl_uint i = 0; pointers && i < (cl_uint)call->with[COUNT]; i++) {
        object_released(pointers[i]);
    }
    return enqueue(call);
}

static word carry_out(call *call) {
    const word *with = call->with;
    switch (call->action) {
    case CREATES:
        return created(pass_on(call), (new_object){.kind = (object_kind)call->detail});
    case CREATES_MEMORY:
        return create_memory(call);
    case CREATES_KERNELS:
        return create_kernels(call);
    case CREATES_USER_EVENT:
        return created(pass_on(call),
                       (new_object){.kind = OBJECT_EVENT, .is_unset_user_event = true});
    case ALLOCATES_SVM:
        return created(pass_on(call), (new_object){.kind = OBJECT_SVM, .size = with[2]});
    case ENQUEUES:
    case ENQUEUES_MARKER:
    case MAPS:
        return enqueue(call);
    case ENQUEUES_SVM_FREE:
        return enqueue_svm_free(call);
    case SETS_EVENT_CALLBACK:
        return (word)in_flight_set_event_callback((cl_event)with[0], (cl_int)with[1],
                                                  (void (*)(cl_event, cl_int, void *))with[2],
                                                  (void *)with[3]);
    case SETS_DESTRUCTOR:
        return (word)in_flight_set_destructor((cl_mem)with[0], (void (*)(cl_mem, void *))with[1],
                                              (void *)with[2]);
    case RETAINS:
        object_retained(with[0]);
        break;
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
        events_awaited((const word *)with[2], (cl_uint)with[1]);
        break;
    case PASSES:
        break;
    }
    return pass_on(call);
}

static word intercept(call *call) {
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

/* The layer's two entry points, as cl_layer.h has them; older headers lack that file. */
EXPORT cl_int clGetLayerInfo(cl_uint name, size_t room, void *value, size_t *size);
EXPORT cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *next, cl_uint *own_entries,
                          const cl_icd_dispatch **own);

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

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *next, cl_uint *own_entries,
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
    return CL_SUCCESS;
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
