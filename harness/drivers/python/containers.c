/* Finds the containers that fill room which they have already. A set grows fourfold and a deque by
 * 64 items, so on the heap either can look flat for longer than the horizon.
 *
 * Frozen objects cannot be listed without thawing them, so this follows the collector's links. */
#include "drivers/python/containers.h"

#include "base/handles.h"
#include "base/own_work.h"
#include "drivers/loop.h"
#include "drivers/python/api.h"
#include "drivers/python/binding.h"
#include "explain/python_objects.h"

#include <limits.h>

enum { MAX_KINDS = 8 };

/* What stands before each object that the collector knows, and at the head of its list. */
typedef struct links {
    uintptr_t next, previous;
    uintptr_t references, type; /* of the object */
} links;

typedef struct watched {
    ssize_t length;
    unsigned spans; /* in all of which it has grown */
} watched;

static struct {
    leakloop_run *run;
    const links *start;
    uintptr_t kinds[MAX_KINDS];
    size_t kind_count;
    handles containers;
    unsigned spans;
    uint64_t counted_at;
    ssize_t longest_growing; /* or 0 */
} watch = {.containers.record_size = sizeof(watched)};

static const links *follow(uintptr_t link) {
    return (const links *)(link & ~(uintptr_t)LINK_FLAGS);
}

static bool is_container(const links *object) {
    for (size_t i = 0; i < watch.kind_count; i++) {
        if (object->type == watch.kinds[i]) {
            return true;
        }
    }
    return false;
}

/* Returns its length if it has gained `least` items in this span, and grown in every one before. */
static ssize_t length_if_growing(const links *object, ssize_t least) {
    ssize_t length = python_api()->length_of(&object->references);
    watched *known = watch.spans == 0 ? handles_add(&watch.containers, (uintptr_t)object)
                                      : handles_find(&watch.containers, (uintptr_t)object);
    bool grew = known && known->spans + 1 == watch.spans && length >= known->length + least;
    if (known && (grew || watch.spans == 0)) {
        *known = (watched){length, watch.spans};
    }
    return grew ? length : 0;
}

static void count_items(uint64_t iterations, ssize_t least) {
    own_work_begin();
    int state = python_api()->take_gil();
    const links *at = watch.start;
    watch.longest_growing = 0;
    do {
        ssize_t length = is_container(at) ? length_if_growing(at, least) : 0;
        watch.longest_growing = length > watch.longest_growing ? length : watch.longest_growing;
        const links *next = follow(at->next);
        at = next && follow(next->previous) == at ? next : watch.start;
    } while (at != watch.start);
    python_api()->give_gil(state);
    own_work_end();
    watch.spans++;
    watch.counted_at = iterations;
}

/* The length of the longest watched container that has grown all along, or 0. */
static int64_t longest_filling(const books *books) {
    int64_t least =
        items_of_a_filling_container(&books->plan, books->iterations - watch.counted_at);
    if (least > 0 && (watch.spans == 1 || watch.longest_growing > 0)) {
        count_items(books->iterations, least);
    }
    return watch.longest_growing;
}

void containers_excuse(uintptr_t object) {
    watched *known =
        watch.run ? handles_find(&watch.containers, object - offsetof(links, references)) : NULL;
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

void leakloop_python_watch_containers(leakloop_run *run, const char *frozen, const uintptr_t *kinds,
                                      size_t kind_count) {
    forget();
    watch.start = (const links *)(frozen - offsetof(links, references));
    for (watch.kind_count = 0; watch.kind_count < kind_count && watch.kind_count < MAX_KINDS;
         watch.kind_count++) {
        watch.kinds[watch.kind_count] = kinds[watch.kind_count];
    }
    const books *books = &run->measurement.outcome.books;
    if (heeds_containers(&books->plan, run->measurement.options.suppressions) && python_api()) {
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
