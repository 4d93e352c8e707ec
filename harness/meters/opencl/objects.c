#include "meters/opencl/objects.h"

#include "base/interpose.h"
#include "meters/handles.h"

#include <pthread.h>

/* A command that waits for more unset events than this is taken to wait for any. */
enum { MAX_BLOCKERS = 4 };

/* The unset user events that a queue or an event waits for. */
typedef struct blockers {
    uintptr_t events[MAX_BLOCKERS];
    size_t count;
    bool overflowed;
    bool for_good; /* one of them was let go unset */
} blockers;

typedef struct object {
    new_object made;
    origin origin;
    uint64_t references; /* the program's, and one for each view */
    uint64_t wait;       /* the wait during which it was released */
    uintptr_t attached;  /* the first attachment; in an attachment, the next */
    blockers blockers;
    bool is_awaited;
} object;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static handles objects = {.record_size = sizeof(object)};
static holdings totals[] = {[LEAKLOOP_BYTES] = {.meter = &opencl_bytes_meter},
                            [LEAKLOOP_OBJECTS] = {.meter = &opencl_objects_meter}};
static uint64_t current_wait;
static _Atomic uint64_t dying, unset_events;
static _Atomic bool any_blocked_for_good;
static uintptr_t attachments_made;
static THREAD_LOCAL int64_t held_here;

static leakloop_unit unit_of(object_kind kind) {
    return kind < OBJECT_VIEW ? LEAKLOOP_BYTES : LEAKLOOP_OBJECTS;
}

static void count(const object *object, int sign) {
    leakloop_unit unit = unit_of(object->made.kind);
    int64_t size = unit == LEAKLOOP_BYTES ? (int64_t)object->made.size : 1;
    holdings_count(&totals[unit], object->origin, (amount){sign * size, sign});
}

static bool is_awaited_death(const object *object) {
    return object->references == 0 && object->made.awaits_destructor &&
           object->wait == current_wait;
}

/* With OBJECT_KINDS it takes off all of them, and otherwise the newest of that kind. */
static void detach(object *owner, object_kind kind) {
    for (uintptr_t *link = &owner->attached; *link;) {
        uintptr_t handle = *link;
        object *attachment = handles_find(&objects, handle);
        if (kind != OBJECT_KINDS && attachment->made.kind != kind) {
            link = &attachment->attached;
            continue;
        }
        *link = attachment->attached;
        count(attachment, -1);
        handles_remove(&objects, handle);
        if (kind != OBJECT_KINDS) {
            return;
        }
    }
}

static void attach(object *owner, object_kind kind, origin origin) {
    uintptr_t handle = ~attachments_made++; /* No object has an address that high. */
    object *added = handles_add(&objects, handle);
    if (!added) {
        totals[LEAKLOOP_OBJECTS].lost_count = true;
        return;
    }
    *added = (object){.made.kind = kind, .origin = origin, .attached = owner->attached};
    owner->attached = handle;
    count(added, 1);
}

static void strike_out(uintptr_t handle, object *object) {
    detach(object, OBJECT_KINDS);
    count(object, -1);
    dying -= is_awaited_death(object);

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

bool object_retained(uintptr_t handle) {
    pthread_mutex_lock(&lock);
    object *object = handles_find(&objects, handle);
    if (object) {
        dying -= is_awaited_death(object);
        object->references++;
    }
    pthread_mutex_unlock(&lock);
    return object != NULL;
}

static void block_for_good(uint64_t handle, void *record, void *unset_event) {
    (void)handle;
    blockers *blockers = &((object *)record)->blockers;
    blockers->for_good |= blockers->overflowed;
    for (size_t i = 0; i < blockers->count; i++) {
        blockers->for_good |= blockers->events[i] == *(uintptr_t *)unset_event;
    }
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
            if (object->made.is_unset_user_event && object->is_awaited) {
                object->attached = 0; /* Its commands can never run now, and stay counted. */
                any_blocked_for_good = true;
                handles_each(&objects, block_for_good, &handle);
            }
            strike_out(handle, object);
        }
        handle = parent;
    }
    pthread_mutex_unlock(&lock);
}

void object_destroyed(uintptr_t handle) {
    pthread_mutex_lock(&lock);
    object *object = handles_find(&objects, handle);
    if (object) {
        strike_out(handle, object);
    }
    pthread_mutex_unlock(&lock);
}

void object_attach(uintptr_t owner, object_kind kind) {
    origin origin = holdings_origin(&totals[LEAKLOOP_OBJECTS]);
    pthread_mutex_lock(&lock);
    object *object = handles_find(&objects, owner);
    if (object) {
        attach(object, kind, origin);
    }
    pthread_mutex_unlock(&lock);
}

void object_detach(uintptr_t owner, object_kind kind) {
    pthread_mutex_lock(&lock);
    object *object = handles_find(&objects, owner);
    if (object) {
        detach(object, kind);
    }
    pthread_mutex_unlock(&lock);
}

static void add_if_unset(blockers *blockers, uintptr_t handle) {
    object *event = handles_find(&objects, handle);
    bool is_new = event && event->made.is_unset_user_event;
    if (is_new) {
        event->is_awaited = true;
    }
    for (size_t i = 0; is_new && i < blockers->count; i++) {
        is_new = blockers->events[i] != handle;
    }
    if (is_new && blockers->count < MAX_BLOCKERS) {
        blockers->events[blockers->count++] = handle;
    } else {
        blockers->overflowed |= is_new;
    }
}

static void add_blockers_of(blockers *blockers, uintptr_t handle) {
    const object *object = handles_find(&objects, handle);
    add_if_unset(blockers, handle);
    for (size_t i = 0; object && i < object->blockers.count; i++) {
        add_if_unset(blockers, object->blockers.events[i]);
    }
    blockers->overflowed |= object && object->blockers.overflowed;
    blockers->for_good |= object && object->blockers.for_good;
}

void command_enqueued(uintptr_t queue, const uintptr_t *wait_list, size_t count, uintptr_t event) {
    if (unset_events == 0 && !any_blocked_for_good) {
        return;
    }
    origin origin = holdings_origin(&totals[LEAKLOOP_OBJECTS]);
    blockers blockers = {0};
    pthread_mutex_lock(&lock);
    add_blockers_of(&blockers, queue);
    for (size_t i = 0; wait_list && i < count; i++) {
        add_blockers_of(&blockers, wait_list[i]);
    }
    object *const blocked[] = {handles_find(&objects, queue), handles_find(&objects, event)};
    for (size_t i = 0; i < sizeof blocked / sizeof(object *); i++) {
        if (blocked[i]) {
            blocked[i]->blockers = blockers;
        }
    }
    /* Each blocker holds the command up, but it counts once: with the latest. */
    if (blockers.for_good) {
        attach(&(object){0}, OBJECT_BLOCKED_COMMAND, origin);
    } else if (blockers.count > 0) {
        attach(handles_find(&objects, blockers.events[blockers.count - 1]), OBJECT_BLOCKED_COMMAND,
               origin);
    }
    pthread_mutex_unlock(&lock);
}

void user_event_set(uintptr_t handle) {
    pthread_mutex_lock(&lock);
    object *event = handles_find(&objects, handle);
    if (event && event->made.is_unset_user_event) {
        event->made.is_unset_user_event = false;
        unset_events--;
        detach(event, OBJECT_KINDS);
    }
    pthread_mutex_unlock(&lock);
}

bool queue_is_blocked(uintptr_t queue) {
    blockers blockers = {0};
    pthread_mutex_lock(&lock);
    add_blockers_of(&blockers, queue);
    pthread_mutex_unlock(&lock);
    return blockers.count > 0 || blockers.for_good || (blockers.overflowed && unset_events > 0);
}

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
