/* The table behind objects.h, as objects.c and blocking.c share it. */
#ifndef LEAKLOOP_METERS_OPENCL_RECORDS_H
#define LEAKLOOP_METERS_OPENCL_RECORDS_H

#include "base/handles.h"
#include "meters/opencl/objects.h"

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

extern pthread_mutex_t objects_lock;
extern handles object_records;
extern _Atomic uint64_t unset_user_events;

/* May take a stack, so call it without the lock. The rest need the lock. */
origin attachment_origin(void);

void record_attach(object *owner, object_kind kind, origin origin);

/* With OBJECT_KINDS it takes off all attachments, and otherwise the newest of that kind. */
void record_detach(object *owner, object_kind kind);

/* For when the program has released the object for the last time. */
void blocking_let_go(uintptr_t handle, object *object);

#endif
