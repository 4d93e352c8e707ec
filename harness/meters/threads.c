/* The threads meter. */
#include "hooks/threads.h"

#include "base/limits.h"
#include "base/loaded.h"
#include "hooks/thread_start.h"
#include "meters/faults.h"
#include "meters/guarded.h"

#include <sys/resource.h>

enum { LARGEST_CAP = 2048, SHARE_OF_LIMIT = 4 };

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

static int64_t thread_cap(uint64_t leaked) {
    pthread_attr_t defaults;
    size_t stack_size = 1;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(&defaults, &stack_size);
    pthread_attr_destroy(&defaults);
    uint64_t limit = smaller(soft_limit(RLIMIT_NPROC), threads_of_group());
    /* Valgrind stops the program at 500 threads. */
    limit = smaller(limit, under_valgrind() ? 500 : UINT64_MAX);
    limit = smaller(limit, (uint64_t)LARGEST_CAP * SHARE_OF_LIMIT);
    return (int64_t)smaller((uint64_t)cap_within(limit, leaked),
                            address_space_left() / stack_size / SHARE_OF_LIMIT + 1);
}

static meter_availability threads_start(const meter *meter, meter_setup *setup) {
    guarded_set_loop(meter, true);
    bool proven = sees_new_threads();
    guarded_set_loop(meter, proven);
    if (!proven) {
        explain_bypass("pthread_create", "pthread_create", setup->explanation);
        return METER_BLIND;
    }
    setup->cap.size = thread_cap(setup->leaked_threads);
    return METER_MEASURING;
}

const meter threads_meter = {.name = "threads",
                             .unit = LEAKLOOP_OBJECTS,
                             .start = threads_start,
                             .records = &thread_totals,
                             .read = guarded_read,
                             .stop = guarded_stop,
                             .trace = trace_holdings};
