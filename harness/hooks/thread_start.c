#include "hooks/thread_start.h"

#include "base/lock.h"
#include "base/own_work.h"

#include <stdatomic.h>

static THREAD_LOCAL thread_start *own_start;

void thread_start_learn_id(thread_start *start, const pthread_t *id) {
    enum { UNKNOWN, BEING_READ, KNOWN };
    if (atomic_compare_exchange_strong(&start->id_state, &(int){UNKNOWN}, BEING_READ)) {
        start->id = *id;
        start->id_state = KNOWN;
    }
    while (start->id_state != KNOWN) {
        nap();
    }
}

static void begin(thread_start *start) {
    thread_start_learn_id(start, &(pthread_t){pthread_self()});
    own_start = start;
    if (start->is_own_work) {
        own_work_begin();
    }
}

static void end(void *context) {
    thread_start *start = context;
    own_start = NULL;
    start->on_end(start);
}

void *thread_start_posix(void *start) {
    void *result;
    begin(start);
    pthread_cleanup_push(end, start);
    result = own_start->posix(own_start->argument);
    pthread_cleanup_pop(1);
    return result;
}

int thread_start_c11(void *start) {
    int result;
    begin(start);
    pthread_cleanup_push(end, start);
    result = own_start->c11(own_start->argument);
    pthread_cleanup_pop(1);
    return result;
}

thread_start *thread_start_of_this_thread(void) { return own_start; }
