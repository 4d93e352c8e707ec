/* Every OpenCL object that the program holds, recorded inside loops and outside. Thread-safe. None
 * of these calls the driver, whose callbacks call them. */
#ifndef LEAKLOOP_METERS_OPENCL_OBJECTS_H
#define LEAKLOOP_METERS_OPENCL_OBJECTS_H

#include "hooks/holdings.h"
#include "meters/meter.h"

typedef enum object_kind {
    /* Counted in bytes. */
    OBJECT_BUFFER,
    OBJECT_IMAGE,
    OBJECT_SVM,
    /* Counted as objects. */
    OBJECT_VIEW, /* a sub-buffer, or an image on a buffer */
    OBJECT_EVENT,
    OBJECT_KERNEL,
    OBJECT_PROGRAM,
    OBJECT_QUEUE,
    OBJECT_CONTEXT,
    OBJECT_SAMPLER,
    OBJECT_DEVICE,
    /* These have no handle, and end with the object that they are attached to at the latest. */
    OBJECT_MAPPING,
    OBJECT_DESTRUCTOR,
    OBJECT_BLOCKED_COMMAND,
    OBJECT_KINDS
} object_kind;

typedef struct new_object {
    object_kind kind;
    size_t size;
    uintptr_t parent;       /* what it keeps alive, or 0 */
    bool awaits_destructor; /* it counts until object_destroyed(), not until its last release */
    bool is_unset_user_event;
} new_object;

/* Unknown handles are ignored. Call object_released() before the driver, which may reuse the
 * handle. */
void object_created(uintptr_t handle, new_object object);
bool object_retained(uintptr_t handle); /* returns whether the handle is known */
void object_released(uintptr_t handle);
void object_destroyed(uintptr_t handle);

void object_attach(uintptr_t owner, object_kind kind);
void object_detach(uintptr_t owner, object_kind kind);

/* A queue cannot be finished while a command waits for a user event that the program has yet to
 * set. */
void command_enqueued(uintptr_t queue, const uintptr_t *wait_list, size_t count, uintptr_t event);
void user_event_set(uintptr_t handle);
bool queue_is_blocked(uintptr_t queue);

/* Whether objects have been released whose destructors are still to come. */
bool objects_are_dying(void);
void objects_stop_waiting(void);

/* Some live context, or 0. */
uintptr_t objects_any_context(void);

/* How many objects this thread has created, less those that it has released. */
int64_t objects_held_here(void);

/* The rest serve the two meters. */
void objects_set_loop(leakloop_unit unit, bool running);
extern HIDDEN holdings opencl_totals[2]; /* by unit */
reading objects_read(leakloop_unit unit);
void objects_name_kinds(leakloop_unit unit, void (*each)(void *context, const char *kind),
                        void *context);
void objects_list(void (*each)(void *context, uintptr_t handle, stack_id stack), void *context);

#endif
