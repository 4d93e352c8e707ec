/* Finds the containers that fill room which they have already. A set grows fourfold and a deque by
 * 64 items, so on the heap either can look flat for longer than the horizon. */
#include "drivers/python/containers.h"

#include "base/handles.h"
#include "base/own_work.h"
#include "drivers/loop.h"
#include "drivers/python/binding.h"
#include "drivers/python/tracked.h"

#include <limits.h>

enum { MAX_KINDS = 8 };

typedef struct watched {
    ssize_t length;
    unsigned spans; /* in all of which it has grown */
} watched;

static struct {
    leakloop_run *run;
    uintptr_t kinds[MAX_KINDS];
    size_t kind_count;
    handles containers;
    unsigned spans;
    uint64_t counted_at;
    ssize_t least;           /* that one must gain in this span */
    ssize_t longest_growing; /* or 0 */
} watch = {.containers.record_size = sizeof(watched)};

static int is_container(const void *type, void *context) {
    (void)context;
    for (size_t i = 0; i < watch.kind_count; i++) {
        if ((uintptr_t)type == watch.kinds[i]) {
            return true;
        }
    }
    return false;
}

/* It is growing if it has gained enough in this span, and grown in every one before. */
static void note_length(const void *object, int class, void *context) {
    (void)class;
    (void)context;
    ssize_t length = py.length_of(object);
    watched *known = watch.spans == 0 ? handles_add(&watch.containers, (uintptr_t)object)
                                      : handles_find(&watch.containers, (uintptr_t)object);
    bool grew = known && known->spans + 1 == watch.spans && length >= known->length + watch.least;
    if (known && (grew || watch.spans == 0)) {
        *known = (watched){length, watch.spans};
    }
    watch.longest_growing = grew && length > watch.longest_growing ? length : watch.longest_growing;
}

static void count_items(uint64_t iterations, ssize_t least) {
    own_work_begin();
    python_hold hold = python_hold_still();
    watch.longest_growing = 0;
    watch.least = least;
    each_tracked(ALL_OBJECTS, is_container, note_length, NULL);
    python_let_go(hold);
    own_work_end();
    watch.spans++;
    watch.counted_at = iterations;
}

/* The length of the longest watched container that has grown all along, or 0. */
static int64_t longest_filling(const session *session) {
    int64_t least =
        items_of_a_filling_container(&session->plan, session->iterations - watch.counted_at);
    if (least > 0 && (watch.spans == 1 || watch.longest_growing > 0)) {
        count_items(session->iterations, least);
    }
    return watch.longest_growing;
}

void containers_excuse(uintptr_t object) {
    watched *known = watch.run ? handles_find(&watch.containers, object) : NULL;
    if (known) {
        known->spans = UINT_MAX - 1; /* It is never next in line again. */
    }
}

static void forget(void) {
    if (watch.run) {
        watch.run->measurement.driver.filling_container = NULL;
    }
    handles_release(&watch.containers);
    watch.spans = 0;
    watch.run = NULL;
}

void leakloop_python_watch_containers(leakloop_run *run, const uintptr_t *kinds,
                                      size_t kind_count) {
    forget();
    for (watch.kind_count = 0; watch.kind_count < kind_count && watch.kind_count < MAX_KINDS;
         watch.kind_count++) {
        watch.kinds[watch.kind_count] = kinds[watch.kind_count];
    }
    const session *session = &run->measurement.outcome.session;
    if (heeds_containers(&session->plan, run->measurement.options.suppressions)) {
        count_items(run->measurement.samples_taken, 0);
        watch.run = run;
        run->measurement.driver.filling_container = longest_filling;
    }
}

void leakloop_python_forget_containers(const leakloop_run *run) {
    if (watch.run == run) {
        forget();
    }
}
