#include "meters/opencl/objects.h"

#include "base/interpose.h"
#include "meters/handles.h"

#include <pthread.h>

typedef struct object {
    new_object made;
    origin origin;
    uint64_t references; /* the program's, and one for each view */
    uint64_t wait;       /* the wait during which it was released */
    bool is_awaited;
} object;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static handles objects = {.record_size = sizeof(object)};
static holdings totals[] = {[LEAKLOOP_BYTES] = {.meter = &opencl_bytes_meter},
                            [LEAKLOOP_OBJECTS] = {.meter = &opencl_objects_meter}};
static uint64_t current_wait;
static _Atomic uint64_t dying, unset_events, awaited_events;
static THREAD_LOCAL int64_t held_here;

static leakloop_unit unit_of(object_kind kind) {
    return kind < OBJECT_VIEW ? LEAKLOOP_BYTES : LEAKLOOP_OBJECTS;
}

static void count(const object *object, int sign) {
    leakloop_unit unit = unit_of(object->made.kind);
    int64_t size = unit == LEAKLOOP_BYTES ? (int64_t)object->made.size : 1;
    holdings_count(&totals[unit], object->origin, (amount){sign * size, sign});
}

static void strike_out(uintptr_t handle, const object *object) {
    count(object, -1);
    dying -=
        object->references == 0 && object->made.awaits_destructor && object->wait == current_wait;
    /* An awaited event that goes unset holds up its commands for good. */
    unset_events -= object->made.is_unset_user_event;
    handles_remove(&objects, handle);
}

void object_created(uintptr_t handle, new_object made) {
    origin origin = holdings_origin(&totals[unit_of(made.kind)]);
    pthread_mutex_lock(&lock);
    object *stale = handles_find(&objects, handle), *parent = handles_find(&objects, made.parent);
    made.parent = parent && parent->references > 0 ? made.parent : 0;
    if (made.parent) {
        parent->references++;
    }
    if (stale) {
        strike_out(handle, stale); /* It was released by an extension that bypasses layers. */
    }
    object *added = handles_add(&objects, handle);
    if (added) {
        *added = (object){.made = made, .origin = origin, .references = 1};
        unset_events += made.is_unset_user_event;
        held_here++;
        count(added, 1);
    } else {
        totals[unit_of(made.kind)].lost_count = true;
    }
    pthread_mutex_unlock(&lock);
}

void object_retained(uintptr_t handle) {
    pthread_mutex_lock(&lock);
    object *object = handles_find(&objects, handle);
    if (object && object->references > 0) {
        object->references++;
    }
    pthread_mutex_unlock(&lock);
}

void object_released(uintptr_t handle) {
    pthread_mutex_lock(&lock);
    for (object *object; (object = handles_find(&objects, handle)) && object->references > 0 &&
                         --object->references == 0;) {
        uintptr_t parent = object->made.parent;
        held_here--;
        if (object->made.awaits_destructor) {
            object->wait = current_wait;
            dying++;
        } else {
            strike_out(handle, object);
        }
        handle = parent;
    }
    pthread_mutex_unlock(&lock);
}

void object_destroyed(uintptr_t handle) {
    pthread_mutex_lock(&lock);
    const object *object = handles_find(&objects, handle);
    if (object) {
        strike_out(handle, object);
    }
    pthread_mutex_unlock(&lock);
}

void events_awaited(const uintptr_t *handles, size_t count) {
    if (unset_events == 0 || !handles) {
        return;
    }
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count; i++) {
        object *event = handles_find(&objects, handles[i]);
        if (event && event->made.is_unset_user_event && !event->is_awaited) {
            event->is_awaited = true;
            awaited_events++;
        }
    }
    pthread_mutex_unlock(&lock);
}

void user_event_set(uintptr_t handle) {
    pthread_mutex_lock(&lock);
    object *event = handles_find(&objects, handle);
    if (event && event->made.is_unset_user_event) {
        event->made.is_unset_user_event = false;
        unset_events--;
        awaited_events -= event->is_awaited;
    }
    pthread_mutex_unlock(&lock);
}

bool commands_wait_for_program(void) { return awaited_events > 0; }

bool objects_are_dying(void) { return dying > 0; }

void objects_stop_waiting(void) {
    pthread_mutex_lock(&lock);
    current_wait++;
    dying = 0;
    pthread_mutex_unlock(&lock);
}

static void note_context(uint64_t handle, void *record, void *found) {
    if (((const object *)record)->made.kind == OBJECT_CONTEXT) {
        *(uintptr_t *)found = (uintptr_t)handle;
    }
}

uintptr_t objects_any_context(void) {
    uintptr_t found = 0;
    pthread_mutex_lock(&lock);
    handles_each(&objects, note_context, &found);
    pthread_mutex_unlock(&lock);
    return found;
}

int64_t objects_held_here(void) { return held_here; }

void objects_set_loop(leakloop_unit unit, bool running) {
    pthread_mutex_lock(&lock);
    holdings_set_loop(&totals[unit], running);
    pthread_mutex_unlock(&lock);
}

void objects_trace(leakloop_unit unit) { totals[unit].tracing = true; }

reading objects_read(leakloop_unit unit) {
    pthread_mutex_lock(&lock);
    reading reading = holdings_read(&totals[unit]);
    pthread_mutex_unlock(&lock);
    return reading;
}

typedef struct naming {
    leakloop_unit unit;
    void (*each)(void *context, const char *kind);
    void *context;
} naming;

static void name_kind(uint64_t handle, void *record, void *context) {
    static const char *const names[OBJECT_KINDS] = {"buffer",  "image",  "SVM block", "sub-buffer",
                                                    "event",   "kernel", "program",   "queue",
                                                    "context", "sampler"};
    (void)handle;
    const naming *naming = context;
    const object *object = record;
    if (unit_of(object->made.kind) == naming->unit && !object->origin.suppressed &&
        holdings_is_current(&totals[naming->unit], object->origin)) {
        naming->each(naming->context, names[object->made.kind]);
    }
}

void objects_name_kinds(leakloop_unit unit, void (*each)(void *context, const char *kind),
                        void *context) {
    pthread_mutex_lock(&lock);
    handles_each(&objects, name_kind, &(naming){unit, each, context});
    pthread_mutex_unlock(&lock);
}

void objects_forked(void) {
    if (pthread_mutex_trylock(&lock) == 0) {
        pthread_mutex_unlock(&lock);
    } else {
        objects = (handles){.record_size = sizeof(object)}; /* It was half way through a change. */
    }
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    holdings_set_loop(&totals[LEAKLOOP_BYTES], false);
    holdings_set_loop(&totals[LEAKLOOP_OBJECTS], false);
}
