#include "meters/opencl/objects.h"

#include "base/fork.h"
#include "base/own_work.h"
#include "meters/opencl/records.h"

pthread_mutex_t objects_lock = PTHREAD_MUTEX_INITIALIZER;
handles object_records = {.record_size = sizeof(object)};
holdings opencl_totals[2];
static uint64_t current_wait;
static _Atomic uint64_t dying;
_Atomic uint64_t unset_user_events;
static uintptr_t attachments_made;
static THREAD_LOCAL int64_t held_here;

static leakloop_unit unit_of(object_kind kind) {
    return kind < OBJECT_VIEW ? LEAKLOOP_BYTES : LEAKLOOP_OBJECTS;
}

static void count(const object *object, int sign) {
    leakloop_unit unit = unit_of(object->made.kind);
    int64_t size = unit == LEAKLOOP_BYTES ? (int64_t)object->made.size : 1;
    holdings_count(&opencl_totals[unit], object->origin, (amount){sign * size, sign});
}

static bool is_awaited_death(const object *object) {
    return object->references == 0 && object->made.awaits_destructor &&
           object->wait == current_wait;
}

void record_detach(object *owner, object_kind kind) {
    for (uintptr_t *link = &owner->attached; *link;) {
        uintptr_t handle = *link;
        object *attachment = handles_find(&object_records, handle);
        if (kind != OBJECT_KINDS && attachment->made.kind != kind) {
            link = &attachment->attached;
            continue;
        }
        *link = attachment->attached;
        count(attachment, -1);
        handles_remove(&object_records, handle);
        if (kind != OBJECT_KINDS) {
            return;
        }
    }
}

void record_attach(object *owner, object_kind kind, origin origin) {
    uintptr_t handle = ~attachments_made++; /* No object has an address that high. */
    object *added = handles_add(&object_records, handle);
    if (!added) {
        opencl_totals[LEAKLOOP_OBJECTS].lost_count = true;
        return;
    }
    *added = (object){.made.kind = kind, .origin = origin, .attached = owner->attached};
    owner->attached = handle;
    count(added, 1);
}

static void strike_out(uintptr_t handle, object *object) {
    record_detach(object, OBJECT_KINDS);
    count(object, -1);
    dying -= is_awaited_death(object);

    unset_user_events -= object->made.is_unset_user_event;
    handles_remove(&object_records, handle);
}

void object_created(uintptr_t handle, new_object made) {
    origin origin = holdings_origin(&opencl_totals[unit_of(made.kind)]);
    pthread_mutex_lock(&objects_lock);
    object *stale = handles_find(&object_records, handle),
           *parent = handles_find(&object_records, made.parent);
    made.parent = parent && parent->references > 0 ? made.parent : 0;
    if (made.parent) {
        parent->references++;
    }
    if (stale) {
        strike_out(handle, stale); /* It was released by an extension that bypasses layers. */
    }
    object *added = handles_add(&object_records, handle);
    if (added) {
        *added = (object){.made = made, .origin = origin, .references = 1};
        unset_user_events += made.is_unset_user_event;
        held_here++;
        count(added, 1);
    } else {
        opencl_totals[unit_of(made.kind)].lost_count = true;
    }
    pthread_mutex_unlock(&objects_lock);
}

bool object_retained(uintptr_t handle) {
    pthread_mutex_lock(&objects_lock);
    object *object = handles_find(&object_records, handle);
    if (object) {
        dying -= is_awaited_death(object);
        object->references++;
    }
    pthread_mutex_unlock(&objects_lock);
    return object != NULL;
}

void object_released(uintptr_t handle) {
    pthread_mutex_lock(&objects_lock);
    for (object *object; (object = handles_find(&object_records, handle)) &&
                         object->references > 0 && --object->references == 0;) {
        uintptr_t parent = object->made.parent;
        held_here--;
        if (object->made.awaits_destructor) {
            object->wait = current_wait;
            dying++;
        } else {
            blocking_let_go(handle, object);
            strike_out(handle, object);
        }
        handle = parent;
    }
    pthread_mutex_unlock(&objects_lock);
}

void object_destroyed(uintptr_t handle) {
    pthread_mutex_lock(&objects_lock);
    object *object = handles_find(&object_records, handle);
    if (object) {
        strike_out(handle, object);
    }
    pthread_mutex_unlock(&objects_lock);
}

origin attachment_origin(void) { return holdings_origin(&opencl_totals[LEAKLOOP_OBJECTS]); }

void object_attach(uintptr_t owner, object_kind kind) {
    origin origin = attachment_origin();
    pthread_mutex_lock(&objects_lock);
    object *object = handles_find(&object_records, owner);
    if (object) {
        record_attach(object, kind, origin);
    }
    pthread_mutex_unlock(&objects_lock);
}

void object_detach(uintptr_t owner, object_kind kind) {
    pthread_mutex_lock(&objects_lock);
    object *object = handles_find(&object_records, owner);
    if (object) {
        record_detach(object, kind);
    }
    pthread_mutex_unlock(&objects_lock);
}

bool objects_are_dying(void) { return dying > 0; }

void objects_stop_waiting(void) {
    pthread_mutex_lock(&objects_lock);
    current_wait++;
    dying = 0;
    pthread_mutex_unlock(&objects_lock);
}

static void note_context(uint64_t handle, void *record, void *found) {
    if (((const object *)record)->made.kind == OBJECT_CONTEXT) {
        *(uintptr_t *)found = (uintptr_t)handle;
    }
}

uintptr_t objects_any_context(void) {
    uintptr_t found = 0;
    pthread_mutex_lock(&objects_lock);
    handles_each(&object_records, note_context, &found);
    pthread_mutex_unlock(&objects_lock);
    return found;
}

int64_t objects_held_here(void) { return held_here; }

void objects_set_loop(leakloop_unit unit, bool running) {
    pthread_mutex_lock(&objects_lock);
    holdings_set_loop(&opencl_totals[unit], running);
    pthread_mutex_unlock(&objects_lock);
}

reading objects_read(leakloop_unit unit) {
    pthread_mutex_lock(&objects_lock);
    reading reading =
        holdings_add_mishaps(&opencl_totals[unit], holdings_read(&opencl_totals[unit]));
    pthread_mutex_unlock(&objects_lock);
    return reading;
}

typedef struct naming {
    leakloop_unit unit;
    void (*each)(void *context, const char *kind);
    void *context;
} naming;

static void name_kind(uint64_t handle, void *record, void *context) {
    static const char *const names[OBJECT_KINDS] = {"buffer",
                                                    "image",
                                                    "SVM block",
                                                    "sub-buffer",
                                                    "event",
                                                    "kernel",
                                                    "program",
                                                    "queue",
                                                    "context",
                                                    "sampler",
                                                    "sub-device",
                                                    "mapping",
                                                    "destructor callback",
                                                    "command that waits for a user event"};
    (void)handle;
    const naming *naming = context;
    const object *object = record;
    if (unit_of(object->made.kind) == naming->unit && !object->origin.suppressed &&
        holdings_is_current(&opencl_totals[naming->unit], object->origin)) {
        naming->each(naming->context, names[object->made.kind]);
    }
}

void objects_name_kinds(leakloop_unit unit, void (*each)(void *context, const char *kind),
                        void *context) {
    pthread_mutex_lock(&objects_lock);
    handles_each(&object_records, name_kind, &(naming){unit, each, context});
    pthread_mutex_unlock(&objects_lock);
}

typedef struct listing {
    void (*each)(void *context, uintptr_t handle, stack_id stack);
    void *context;
} listing;

static void list_object(uint64_t handle, void *record, void *context) {
    const listing *listing = context;
    const object *object = record;
    if (holdings_is_current(&opencl_totals[unit_of(object->made.kind)], object->origin)) {
        listing->each(listing->context, (uintptr_t)handle, object->origin.stack);
    }
}

void objects_list(void (*each)(void *context, uintptr_t handle, stack_id stack), void *context) {
    pthread_mutex_lock(&objects_lock);
    handles_each(&object_records, list_object, &(listing){each, context});
    pthread_mutex_unlock(&objects_lock);
}

static void forget_the_loop(void) {
    if (pthread_mutex_trylock(&objects_lock) == 0) {
        pthread_mutex_unlock(&objects_lock);
    } else {
        object_records =
            (handles){.record_size = sizeof(object)}; /* It was half way through a change. */
    }
    objects_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    holdings_set_loop(&opencl_totals[LEAKLOOP_BYTES], false);
    holdings_set_loop(&opencl_totals[LEAKLOOP_OBJECTS], false);
}
IN_FORKED_CHILD(forget_the_loop);
