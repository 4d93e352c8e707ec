/* The calls that start, join and detach threads. A thread counts until it has both ended and been
 * joined or detached, since it keeps its stack until then. The kernel's count would miss that, and
 * lags behind a join. */
#include "hooks/threads.h"

#include "base/fork.h"
#include "base/limits.h"
#include "base/pages.h"
#include "hooks/heap/give_way.h"
#include "hooks/next.h"
#include "hooks/thread_start.h"
#include "stacks/walk.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

enum { BUCKETS = 256 };

/* What must happen before a thread stops counting, and before its record can be used again. */
enum { ENDED = 1, LET_GO = 2, CREATOR_DONE = 4, GONE = ENDED | LET_GO, ALL = GONE | CREATOR_DONE };

typedef struct record {
    thread_start start; /* first, so that a pointer to it leads here */
    struct record *next;
    origin origin;
    bool listed;
    unsigned progress;
} record;

guarded_holdings thread_totals;
_Atomic bool opencl_layer_has_started;

static arena storage;
static record *spare, *joinable[BUCKETS];

static record **bucket_of(pthread_t id) { return &joinable[id * 0x9e3779b97f4a7c15U >> 56]; }

static void count(const record *thread, int sign) {
    if (!thread->start.is_own_work) {
        holdings_count(&thread_totals.totals, thread->origin, (amount){sign, sign});
    }
}

static void advance(record *thread, unsigned step) {
    lock_take(&thread_totals.guard);
    bool was_gone = (thread->progress & GONE) == GONE;
    thread->progress |= step;
    if (thread->listed && (thread->progress & LET_GO)) {
        record **link = bucket_of(thread->start.id);
        while (*link && *link != thread) {
            link = &(*link)->next;
        }
        *link = *link ? thread->next : NULL;
        thread->listed = false;
    } else if (step == CREATOR_DONE && !(thread->progress & LET_GO)) {
        thread->next = *bucket_of(thread->start.id);
        *bucket_of(thread->start.id) = thread;
        thread->listed = true;
    }
    if (!was_gone && (thread->progress & GONE) == GONE) {
        count(thread, -1);
    }
    if (thread->progress == ALL) {
        thread->next = spare;
        spare = thread;
    }
    lock_give(&thread_totals.guard);
}

static void on_end(thread_start *start) { advance((record *)start, ENDED); }

/* A loader may start the driver's threads before it starts any layer. */
static bool is_for_an_opencl_driver(void) {
    enum { MAX_DEPTH = 32 };
    void *callers[MAX_DEPTH];
    size_t depth = opencl_layer_has_started ? 0 : walk_stack(callers, MAX_DEPTH, (extent){0});
    for (size_t i = 0; i < depth; i++) {
        const char *path = extent_around(callers[i]).path;
        if (path && strstr(path, "/" OPENCL_LOADER_PREFIX)) {
            return true;
        }
    }
    return false;
}

/* Returns NULL if the thread needs no record. */
static record *record_begin(record wanted) {
    fork_notice();
    wanted.start.is_own_work = doing_own_work() || is_for_an_opencl_driver();
    if (!thread_totals.totals.loop && !wanted.start.is_own_work) {
        return NULL;
    }
    wanted.start.on_end = on_end;
    wanted.origin = holdings_origin(&thread_totals.totals);
    lock_take(&thread_totals.guard);
    record *thread = spare ? spare : arena_take(&storage, sizeof *thread);
    if (thread) {
        spare = thread->next;
        *thread = wanted;
        count(thread, 1);
    } else {
        thread_totals.totals.lost_count = true;
    }
    lock_give(&thread_totals.guard);
    return thread;
}

static void record_created(record *thread, const pthread_t *id, bool created, bool out_of_threads) {
    /* A refusal that a success follows was about the request, and not about what is left. */
    if (created || out_of_threads) {
        thread_totals.totals.exhausted = out_of_threads;
    }
    if (created) {
        thread_start_learn_id(&thread->start, id);
    }
    advance(thread, created ? CREATOR_DONE : ALL);
}

/* The error is the same for too many threads as for no room for the stack. */
static bool gives_way_to_stack(const pthread_attr_t *attributes) {
    enum { WITHOUT_LIMIT = 2 << 20, GUARD = 64 << 10 };
    size_t size = soft_limit(RLIMIT_STACK) == UINT64_MAX ? WITHOUT_LIMIT : soft_limit(RLIMIT_STACK);
    if (attributes) {
        pthread_attr_getstacksize(attributes, &size);
    }
    return address_space_left() < size + GUARD && give_way_to(size);
}

static int create(pthread_t *id, const pthread_attr_t *attributes, void *(*start)(void *),
                  void *argument) {
    int error = resolved()->pthread_create(id, attributes, start, argument);
    return error == EAGAIN && gives_way_to_stack(attributes)
               ? resolved()->pthread_create(id, attributes, start, argument)
               : error;
}

static int create_c11(thrd_t *id, thrd_start_t start, void *argument) {
    int outcome = resolved()->thrd_create(id, start, argument);
    return outcome != thrd_success && gives_way_to_stack(NULL)
               ? resolved()->thrd_create(id, start, argument)
               : outcome;
}

EXPORT int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*start)(void *),
                          void *argument) {
    int state = PTHREAD_CREATE_JOINABLE;
    if (attributes) {
        pthread_attr_getdetachstate(attributes, &state);
    }
    unsigned progress = state == PTHREAD_CREATE_DETACHED ? LET_GO : 0;
    record *thread = record_begin(
        (record){.start = {.posix = start, .argument = argument}, .progress = progress});
    if (!thread) {
        return create(id, attributes, start, argument);
    }
    int error = create(id, attributes, thread_start_posix, thread);
    record_created(thread, id, !error, error == EAGAIN);
    return error;
}

EXPORT int thrd_create(thrd_t *id, thrd_start_t start, void *argument) {
    record *thread = record_begin((record){.start = {.c11 = start, .argument = argument}});
    if (!thread) {
        return create_c11(id, start, argument);
    }
    int outcome = create_c11(id, thread_start_c11, thread);
    record_created(thread, id, outcome == thrd_success, outcome != thrd_success);
    return outcome;
}

/* Call before the join or detach: afterwards a new thread may have the same id. */
static record *find(pthread_t id) {
    record *own_record = (record *)thread_start_of_this_thread();
    if (own_record && pthread_equal(id, pthread_self())) {
        return own_record;
    }
    lock_take(&thread_totals.guard);
    record *thread = *bucket_of(id);
    while (thread && !pthread_equal(thread->start.id, id)) {
        thread = thread->next;
    }
    lock_give(&thread_totals.guard);
    return thread;
}

/* POSIX and C11 both return 0 for success. */
static int let_go(record *thread, int outcome) {
    if (outcome == 0 && thread) {
        advance(thread, LET_GO);
    } else if (outcome == 0 && !doing_own_work()) {
        lock_take(&thread_totals.guard);
        holdings_count(&thread_totals.totals, (origin){0}, (amount){-1, -1});
        lock_give(&thread_totals.guard);
    }
    return outcome;
}

#define LET_GO_BY(function, ...)                                                                   \
    (__extension__({                                                                               \
        record *thread = find(id);                                                                 \
        let_go(thread, resolved()->function(__VA_ARGS__));                                         \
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
    lock_take(&thread_totals.guard);
    for (size_t i = 0; i < BUCKETS; i++) {
        for (const record *each = joinable[i]; each; each = each->next) {
            if (each->progress & ENDED) {
                visit(each->start.id, context);
            }
        }
    }
    lock_give(&thread_totals.guard);
}

/* The records are those of threads that the child does not have, and may be half changed. */
static void forget_the_threads(void) {
    lock_reset(&thread_totals.guard);
    memset(joinable, 0, sizeof joinable);
    storage = (arena){0};
    spare = NULL;
    holdings_set_loop(&thread_totals.totals, false);
}
IN_FORKED_CHILD(forget_the_threads);
