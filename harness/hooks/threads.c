/* The threads meter. A thread counts until it has both ended and been joined or detached, since it
 * keeps its stack until then. The kernel's count would miss that, and lags behind a join. */
#include "hooks/threads.h"

#include "base/limits.h"
#include "base/own_work.h"
#include "hooks/holdings.h"
#include "hooks/thread_start.h"
#include "meters/faults.h"

#include <errno.h>
#include <pthread.h>
#include <sys/resource.h>
#include <threads.h>

enum { LARGEST_CAP = 2048, SHARE_OF_LIMIT = 4, BUCKETS = 256 };

/* What must happen before a thread stops counting, and before its record can be used again. */
enum { ENDED = 1, LET_GO = 2, CREATOR_DONE = 4, GONE = ENDED | LET_GO, ALL = GONE | CREATOR_DONE };

typedef struct record {
    thread_start start; /* first, so that a pointer to it leads here */
    struct record *next;
    const pthread_t *creators_id; /* a thread that has detached itself may have freed this */
    pthread_t id;
    origin origin;
    bool listed;
    unsigned progress;
} record;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static arena storage;
static record *spare, *joinable[BUCKETS];
static holdings totals = {.meter = &threads_meter};
static _Atomic bool refused;

static record **bucket_of(pthread_t id) { return &joinable[id * 0x9e3779b97f4a7c15U >> 56]; }

static void count(const record *thread, int sign) {
    if (!thread->start.is_own_work) {
        holdings_count(&totals, thread->origin, (amount){sign, sign});
    }
}

static void advance(record *thread, unsigned step) {
    pthread_mutex_lock(&lock);
    bool was_gone = (thread->progress & GONE) == GONE;
    thread->progress |= step;
    if (thread->listed && (thread->progress & LET_GO)) {
        record **link = bucket_of(thread->id);
        while (*link && *link != thread) {
            link = &(*link)->next;
        }
        *link = *link ? thread->next : NULL;
        thread->listed = false;
    } else if (step == CREATOR_DONE && !(thread->progress & LET_GO)) {
        thread->id = *thread->creators_id;
        thread->next = *bucket_of(thread->id);
        *bucket_of(thread->id) = thread;
        thread->listed = true;
    }
    if (!was_gone && (thread->progress & GONE) == GONE) {
        count(thread, -1);
    }
    if (thread->progress == ALL) {
        thread->next = spare;
        spare = thread;
    }
    pthread_mutex_unlock(&lock);
}

static void on_end(thread_start *start) { advance((record *)start, ENDED); }

/* Returns NULL if the thread needs no record. */
static record *record_begin(record wanted) {
    wanted.start.is_own_work = doing_own_work() || a_meter_owns_new_thread();
    if (!totals.loop && !wanted.start.is_own_work) {
        return NULL;
    }
    wanted.start.on_end = on_end;
    wanted.origin = holdings_origin(&totals);
    pthread_mutex_lock(&lock);
    record *thread = spare ? spare : arena_take(&storage, sizeof *thread);
    if (thread) {
        spare = thread->next;
        *thread = wanted;

        count(thread, 1);
    } else {
        totals.lost_count = true;
    }
    pthread_mutex_unlock(&lock);
    return thread;
}

static void record_created(record *thread, bool created, bool out_of_threads) {
    if (out_of_threads) {
        refused = true;
    }
    advance(thread, created ? CREATOR_DONE : ALL);
}

EXPORT int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*start)(void *),
                          void *argument) {
    int state = PTHREAD_CREATE_JOINABLE;
    if (attributes) {
        pthread_attr_getdetachstate(attributes, &state);
    }
    unsigned progress = state == PTHREAD_CREATE_DETACHED ? LET_GO : 0;
    record *thread = record_begin((record){
        .start = {.posix = start, .argument = argument}, .creators_id = id, .progress = progress});
    if (!thread) {
        return NEXT(pthread_create)(id, attributes, start, argument);
    }
    int error = NEXT(pthread_create)(id, attributes, thread_start_posix, thread);
    record_created(thread, !error, error == EAGAIN);
    return error;
}

EXPORT int thrd_create(thrd_t *id, thrd_start_t start, void *argument) {
    record *thread =
        record_begin((record){.start = {.c11 = start, .argument = argument}, .creators_id = id});
    if (!thread) {
        return NEXT(thrd_create)(id, start, argument);
    }
    int outcome = NEXT(thrd_create)(id, thread_start_c11, thread);
    record_created(thread, outcome == thrd_success, outcome != thrd_success);
    return outcome;
}

/* Call before the join or detach: afterwards a new thread may have the same id. */
static record *find(pthread_t id) {
    record *own_record = (record *)thread_start_of_this_thread();
    if (own_record && pthread_equal(id, pthread_self())) {
        return own_record;
    }
    pthread_mutex_lock(&lock);
    record *thread = *bucket_of(id);
    while (thread && !pthread_equal(thread->id, id)) {
        thread = thread->next;
    }
    pthread_mutex_unlock(&lock);
    return thread;
}

/* POSIX and C11 both return 0 for success. */
static int let_go(record *thread, int outcome) {
    if (outcome == 0 && thread) {
        advance(thread, LET_GO);
    } else if (outcome == 0 && !doing_own_work()) {
        pthread_mutex_lock(&lock);
        holdings_count(&totals, (origin){0}, (amount){-1, -1});
        pthread_mutex_unlock(&lock);
    }
    return outcome;
}

#define LET_GO_BY(function, ...)                                                                   \
    (__extension__({                                                                               \
        record *thread = find(id);                                                                 \
        let_go(thread, NEXT(function)(__VA_ARGS__));                                               \
    }))

EXPORT int pthread_detach(pthread_t id) { return LET_GO_BY(pthread_detach, id); }

EXPORT int pthread_join(pthread_t id, void **result) { return LET_GO_BY(pthread_join, id, result); }

EXPORT int pthread_tryjoin_np(pthread_t id, void **result) {
    return LET_GO_BY(pthread_tryjoin_np, id, result);
}

EXPORT int pthread_timedjoin_np(pthread_t id, void **result, const struct timespec *deadline) {
    return LET_GO_BY(pthread_timedjoin_np, id, result, deadline);
}

EXPORT int pthread_clockjoin_np(pthread_t id, void **result, clockid_t clock,
                                const struct timespec *deadline) {
    return LET_GO_BY(pthread_clockjoin_np, id, result, clock, deadline);
}

EXPORT int thrd_detach(thrd_t id) { return LET_GO_BY(thrd_detach, id); }

EXPORT int thrd_join(thrd_t id, int *result) { return LET_GO_BY(thrd_join, id, result); }

void threads_each_unjoined(void (*visit)(pthread_t id, void *context), void *context) {
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < BUCKETS; i++) {
        for (const record *each = joinable[i]; each; each = each->next) {
            if (each->progress & ENDED) {
                visit(each->id, context);
            }
        }
    }
    pthread_mutex_unlock(&lock);
}

static void set_loop(bool running) {
    pthread_mutex_lock(&lock);
    holdings_set_loop(&totals, running);
    refused = false;
    pthread_mutex_unlock(&lock);
}

static void *report_if_counted(void *counted) {
    *(bool *)counted = thread_start_of_this_thread() != NULL;
    return NULL;
}

/* Once glibc has seen a second thread its malloc is slower for good, so a thread is planted only
 * where something stands between the program and us. */
static bool sees_new_threads(void) {
    __typeof__(&pthread_create) create = program_definition("pthread_create");
    __typeof__(&pthread_join) join = program_definition("pthread_join");
    if (is_leakloop_code(create) && is_leakloop_code(join)) {
        return true;
    }
    pthread_t planted;
    bool counted = false;
    unsigned depth = own_work_suspend();
    if (create(&planted, NULL, report_if_counted, &counted) == 0) {
        join(planted, NULL);
    }
    own_work_resume(depth);
    return counted;
}

static int64_t thread_cap(void) {
    pthread_attr_t defaults;
    size_t stack_size = 1;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(&defaults, &stack_size);
    pthread_attr_destroy(&defaults);
    uint64_t limit =
        smaller(soft_limit(RLIMIT_NPROC), cgroup_limit("pids", "pids.max", "pids.max"));
    limit = smaller(limit, address_space_left() / stack_size);
    /* Valgrind stops the program at 500 threads. */
    limit = smaller(limit, under_valgrind() ? 500 : UINT64_MAX);
    return (int64_t)smaller(LARGEST_CAP, limit / SHARE_OF_LIMIT + 1);
}

static meter_state threads_start(const meter *meter, meter_setup *setup) {
    (void)meter;
    set_loop(true);
    bool proven = sees_new_threads();
    set_loop(proven);
    if (!proven) {
        explain_bypass("pthread_create", "pthread_create", setup->explanation);
        return METER_BLIND;
    }
    setup->cap.size = thread_cap();
    return METER_MEASURING;
}

static reading threads_read(const meter *meter, uint64_t iteration) {
    (void)meter;
    (void)iteration;
    pthread_mutex_lock(&lock);
    reading reading = holdings_read(&totals);
    pthread_mutex_unlock(&lock);
    reading.exhausted = atomic_exchange(&refused, false);

    return reading;
}

static void threads_stop(const meter *meter) {
    (void)meter;
    set_loop(false);
}

static void threads_trace(size_t site) {
    (void)site;
    totals.tracing = true;
}

/* The records are those of threads that the child does not have, and may be half changed. */
static void threads_forked(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (size_t i = 0; i < BUCKETS; i++) {
        joinable[i] = NULL;
    }
    storage = (arena){0};
    spare = NULL;
    holdings_set_loop(&totals, false);
}

const meter threads_meter = {
    .name = "threads",
    .unit = LEAKLOOP_OBJECTS,
    .start = threads_start,
    .read = threads_read,
    .stop = threads_stop,
    .trace = threads_trace,
    .forked = threads_forked,
};
