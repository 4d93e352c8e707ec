#include "meters/opencl/in_flight.h"

#include "base/fork.h"
#include "base/handles.h"
#include "base/own_work.h"
#include "meters/opencl/objects.h"

#include <pthread.h>
#include <time.h>

/* A callback comes within microseconds of its queue finishing, or not at all because something
 * still holds its object. That is a leak, so after a few long waits a short one has to do. */
enum { NAP_NANOSECONDS = 20000, LONG_WAIT_NAPS = 10000, SHORT_WAIT_NAPS = 10, LONG_WAITS = 2 };

typedef struct callback {
    uintptr_t function, data;
    uint64_t wait; /* the wait during which an event's callback was set */
} callback;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bool in_loop;
static buffer busy_queues;
static size_t busy_count;
static handles callbacks = {.record_size = sizeof(callback)};
static uintptr_t callbacks_set;
static uint64_t current_wait = 1;
static _Atomic uint64_t event_callbacks_due;
static unsigned waits_given_up;

static cl_command_queue *queues(void) { return busy_queues.data; }

static bool needs_holding(cl_command_queue queue) {
    size_t place = 0;
    while (place < busy_count && queues()[place] != queue) {
        place++;
    }
    return in_loop && place == busy_count;
}

void in_flight_enqueued(cl_command_queue queue) {
    pthread_mutex_lock(&mutex);
    bool is_new = needs_holding(queue);
    pthread_mutex_unlock(&mutex);
    if (!is_new || opencl_driver->clRetainCommandQueue(queue) != CL_SUCCESS) {
        return;
    }
    pthread_mutex_lock(&mutex);
    bool held = needs_holding(queue) &&
                buffer_reserve(&busy_queues, (busy_count + 1) * sizeof(cl_command_queue));
    if (held) {
        object_retained((uintptr_t)queue);
        queues()[busy_count++] = queue;
    }
    pthread_mutex_unlock(&mutex);
    if (!held) {
        opencl_driver->clReleaseCommandQueue(queue);
    }
}

/* Only those that are there now: another thread may go on adding more. Returns whether all
 * could be finished. */
static bool let_go_of_queues(bool finish) {
    bool any_blocked = false;
    pthread_mutex_lock(&mutex);
    for (size_t left = busy_count; left > 0; left--) {
        cl_command_queue queue = queues()[left - 1];
        queues()[left - 1] = queues()[--busy_count];
        pthread_mutex_unlock(&mutex);
        bool is_blocked = queue_is_blocked((uintptr_t)queue);
        any_blocked |= is_blocked;
        if (finish && !is_blocked) {
            opencl_driver->clFinish(queue);
        }
        object_released((uintptr_t)queue);
        opencl_driver->clReleaseCommandQueue(queue);
        pthread_mutex_lock(&mutex);
    }
    pthread_mutex_unlock(&mutex);
    return !any_blocked;
}

void in_flight_forget(uintptr_t token) {
    pthread_mutex_lock(&mutex);
    const callback *kept = handles_find(&callbacks, token);
    event_callbacks_due -= kept && kept->wait == current_wait;
    handles_remove(&callbacks, token);
    pthread_mutex_unlock(&mutex);
}

/* The data is the last argument of every callback, and takes the token's place among them. */
static void call_back(uintptr_t with[4], size_t last) {
    uintptr_t token = with[last];
    pthread_mutex_lock(&mutex);
    const callback *kept = handles_find(&callbacks, token);
    callback programs = kept ? *kept : (callback){0};
    pthread_mutex_unlock(&mutex);
    with[last] = programs.data;
    unsigned depth = own_work_suspend();
    if (programs.function) {
        ((void (*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t))programs.function)(with[0], with[1],
                                                                                  with[2], with[3]);
    }
    own_work_resume(depth);
    in_flight_forget(token);
}

static void on_event(uintptr_t event, cl_int status, uintptr_t token) {
    call_back((uintptr_t[4]){event, (uintptr_t)status, token}, 2);
}

static void on_destruction(uintptr_t object, uintptr_t token) {
    call_back((uintptr_t[4]){object, token}, 1);
}

static void on_svm_free(uintptr_t queue, cl_uint count, uintptr_t pointers, uintptr_t token) {
    call_back((uintptr_t[4]){queue, count, pointers, token}, 3);
}

uintptr_t in_flight_wrap(callback_kind kind, uintptr_t function_and_data[2]) {
    const uintptr_t wrappers[] = {(uintptr_t)on_event, (uintptr_t)on_destruction,
                                  (uintptr_t)on_svm_free};
    pthread_mutex_lock(&mutex);
    uintptr_t token = ++callbacks_set;
    callback *kept = function_and_data[0] ? handles_add(&callbacks, token) : NULL;
    if (kept) {
        *kept = (callback){function_and_data[0], function_and_data[1],
                           kind == ON_EVENT ? current_wait : 0};
        event_callbacks_due += kind == ON_EVENT;
        function_and_data[0] = wrappers[kind];
        function_and_data[1] = token;
    }
    pthread_mutex_unlock(&mutex);
    return token;
}

static void stop_waiting(void) {
    objects_stop_waiting();
    pthread_mutex_lock(&mutex);
    current_wait++;
    event_callbacks_due = 0;
    pthread_mutex_unlock(&mutex);
}

void in_flight_settle(bool may_wait) {
    if (!opencl_driver) {
        return;
    }
    if (!may_wait) {
        let_go_of_queues(false);
        return;
    }
    bool may_wait_long = let_go_of_queues(true) && waits_given_up < LONG_WAITS;
    for (int naps = may_wait_long ? LONG_WAIT_NAPS : SHORT_WAIT_NAPS;
         objects_are_dying() || event_callbacks_due > 0; naps--) {
        if (naps == 0) {
            waits_given_up += may_wait_long;
            stop_waiting();
            return;
        }
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    }
}

void in_flight_set_loop(bool running) {
    pthread_mutex_lock(&mutex);
    in_loop = running;
    pthread_mutex_unlock(&mutex);
    let_go_of_queues(false);
    waits_given_up = 0;
}

static void forget_the_loop(void) {
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    in_loop = false;
    busy_count = 0;
}
IN_FORKED_CHILD(forget_the_loop);
