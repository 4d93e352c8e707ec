/* Which queues wait for a user event that is not set. Finishing one of those would hang. */
#include "meters/opencl/records.h"

static _Atomic bool any_blocked_for_good;

static void block_for_good(uint64_t handle, void *record, void *unset_event) {
    (void)handle;
    blockers *blockers = &((object *)record)->blockers;
    blockers->for_good |= blockers->overflowed;
    for (size_t i = 0; i < blockers->count; i++) {
        blockers->for_good |= blockers->events[i] == *(uintptr_t *)unset_event;
    }
}

void blocking_let_go(uintptr_t handle, object *object) {
    if (object->made.is_unset_user_event && object->is_awaited) {
        object->attached = 0; /* Its commands can never run now, and stay counted. */
        any_blocked_for_good = true;
        handles_each(&object_records, block_for_good, &handle);
    }
}

static void add_if_unset(blockers *blockers, uintptr_t handle) {
    object *event = handles_find(&object_records, handle);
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
    const object *object = handles_find(&object_records, handle);
    add_if_unset(blockers, handle);
    for (size_t i = 0; object && i < object->blockers.count; i++) {
        add_if_unset(blockers, object->blockers.events[i]);
    }
    blockers->overflowed |= object && object->blockers.overflowed;
    blockers->for_good |= object && object->blockers.for_good;
}

void command_enqueued(uintptr_t queue, const uintptr_t *wait_list, size_t count, uintptr_t event) {
    if (unset_user_events == 0 && !any_blocked_for_good) {
        return;
    }
    origin origin = attachment_origin();
    blockers blockers = {0};
    pthread_mutex_lock(&objects_lock);
    add_blockers_of(&blockers, queue);
    for (size_t i = 0; wait_list && i < count; i++) {
        add_blockers_of(&blockers, wait_list[i]);
    }
    object *const blocked[] = {handles_find(&object_records, queue),
                               handles_find(&object_records, event)};
    for (size_t i = 0; i < sizeof blocked / sizeof(object *); i++) {
        if (blocked[i]) {
            blocked[i]->blockers = blockers;
        }
    }
    /* Each blocker holds the command up, but it counts once: with the latest. */
    if (blockers.for_good) {
        record_attach(&(object){0}, OBJECT_BLOCKED_COMMAND, origin);
    } else if (blockers.count > 0) {
        record_attach(handles_find(&object_records, blockers.events[blockers.count - 1]),
                      OBJECT_BLOCKED_COMMAND, origin);
    }
    pthread_mutex_unlock(&objects_lock);
}

void user_event_set(uintptr_t handle) {
    pthread_mutex_lock(&objects_lock);
    object *event = handles_find(&object_records, handle);
    if (event && event->made.is_unset_user_event) {
        event->made.is_unset_user_event = false;
        unset_user_events--;
        record_detach(event, OBJECT_KINDS);
    }
    pthread_mutex_unlock(&objects_lock);
}

bool queue_is_blocked(uintptr_t queue) {
    blockers blockers = {0};
    pthread_mutex_lock(&objects_lock);
    add_blockers_of(&blockers, queue);
    pthread_mutex_unlock(&objects_lock);
    return blockers.count > 0 || blockers.for_good ||
           (blockers.overflowed && unset_user_events > 0);
}
