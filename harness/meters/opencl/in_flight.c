#include "meters/opencl/in_flight.h"

#include "base/interpose.h"
#include "meters/handles.h"
#include "meters/opencl/objects.h"

#include <pthread.h>
#include <time.h>

/* A callback comes within microseconds of its queue finishing, or not at all because something
 * still holds its object. That is a leak, so after a few long waits a short one has to do. */
enum { NAP_NANOSECONDS = 20000, LONG_WAIT_NAPS = 10000, SHORT_WAIT_NAPS = 10, LONG_WAITS = 2 };

typedef struct callback {
    void (*on_event)(cl_event, cl_int, void *);
    void (*on_destruction)(cl_mem, void *);
    void *data;
    uint64_t wait; /* the wait during which an event's callback was set */
} callback;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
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
    pthread_mutex_lock(&lock);
    bool is_new = needs_holding(queue);
    pthread_mutex_unlock(&lock);
    if (!is_new || opencl_driver->clRetainCommandQueue(queue) != CL_SUCCESS) {
        return;
    }
    pthread_mutex_lock(&lock);
    bool held = needs_holding(queue) &&
                buffer_reserve(&busy_queues, (busy_count + 1) * sizeof(cl_command_queue));
    if (held) {
        queues()[busy_count++] = queue;
    }
    pthread_mutex_unlock(&lock);
    if (!held) {
        opencl_driver->clReleaseCommandQueue(queue);
    }
}

/* Only those that are there now: another thread may go on adding more. */
static void let_go_of_queues(bool finish) {
    pthread_mutex_lock(&lock);
    for (size_t left = busy_count; left > 0; left--) {
        cl_command_queue queue = queues()[left - 1];
        queues()[left - 1] = queues()[--busy_count];
        pthread_mutex_unlock(&lock);
        if (finish && !commands_wait_for_program()) {
            opencl_driver->clFinish(queue);
        }
        opencl_driver->clReleaseCommandQueue(queue);
        pthread_mutex_lock(&lock);
    }
    pthread_mutex_unlock(&lock);
}

/* Returns the token to give the driver, or NULL when out of memory. */
static void *remember(callback wanted) {
    pthread_mutex_lock(&lock);
    uintptr_t token = ++callbacks_set;
    callback *kept = handles_add(&callbacks, token);
    if (kept) {
        *kept = wanted;
        kept->wait = wanted.on_event ? current_wait : 0;
        event_callbacks_due += wanted.on_event != NULL;
    }
    pthread_mutex_unlock(&lock);
    return kept ? (void *)token : NULL;
}

static callback recall(void *token) {
    pthread_mutex_lock(&lock);
    const callback *kept = handles_find(&callbacks, (uintptr_t)token);
    callback found = kept ? *kept : (callback){0};
    pthread_mutex_unlock(&lock);
    return found;
}

static void forget(void *token) {
    pthread_mutex_lock(&lock);
    const callback *kept = handles_find(&callbacks, (uintptr_t)token);
    event_callbacks_due -= kept && kept->wait == current_wait;
    handles_remove(&callbacks, (uintptr_t)token);
    pthread_mutex_unlock(&lock);
}

static void on_event(cl_event event, cl_int status, void *token) {
    callback programs = recall(token);
    unsigned depth = own_work_suspend();
    if (programs.on_event) {
        programs.on_event(event, status, programs.data);
    }
    own_work_resume(depth);
    forget(token);
}

static void on_destruction(cl_mem memory, void *token) {
    callback programs = recall(token);
    unsigned depth = own_work_suspend();
    if (programs.on_destruction) {
        programs.on_destruction(memory, programs.data);
    }
    own_work_resume(depth);
    forget(token);
}

static cl_int forget_on_failure(void *token, cl_int error) {
    if (error != CL_SUCCESS) {
        forget(token);
    }
    return error;
}

cl_int in_flight_set_event_callback(cl_event event, cl_int status,
                                    void (*programs)(cl_event, cl_int, void *), void *data) {
    void *token = programs ? remember((callback){.on_event = programs, .data = data}) : NULL;
    return forget_on_failure(token, opencl_driver->clSetEventCallback(event, status,
                                                                      token ? on_event : programs,
                                                                      token ? token : data));
}

cl_int in_flight_set_destructor(cl_mem memory, void (*programs)(cl_mem, void *), void *data) {
    void *token = programs ? remember((callback){.on_destruction = programs, .data = data}) : NULL;
    return forget_on_failure(token,
                             opencl_driver->clSetMemObjectDestructorCallback(
                                 memory, token ? on_destruction : programs, token ? token : data));
}

static void stop_waiting(void) {
    objects_stop_waiting();
    pthread_mutex_lock(&lock);
    current_wait++;
    event_callbacks_due = 0;
    pthread_mutex_unlock(&lock);
}

void in_flight_settle(void) {
    if (!opencl_driver) {
        return;
    }
    let_go_of_queues(true);
    bool may_wait_long = waits_given_up < LONG_WAITS && !commands_wait_for_program();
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
    pthread_mutex_lock(&lock);
    in_loop = running;
    pthread_mutex_unlock(&lock);
    let_go_of_queues(false);
    waits_given_up = 0;
}

void in_flight_forked(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    in_loop = false;
    busy_count = 0;
}
