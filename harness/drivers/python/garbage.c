/* Finds what a collection would free of the loop's objects, by the collector's own reasoning, but
 * with the counts kept aside. */
#include "base/handles.h"
#include "drivers/loop.h"
#include "drivers/python/binding.h"
#include "drivers/python/blocks.h"
#include "drivers/python/objects.h"
#include "drivers/python/tracked.h"
#include "explain/holders/reachability.h"

typedef struct young_objects {
    LIST(const void *) all, held;
    handles references; /* by object: how many come from elsewhere than `all`, or else -1 */
    bool has_failed;
} young_objects;

static void add_if_young(const void *object, int class, void *context) {
    (void)class;
    young_objects *young = context;
    if (birth_of(object)) {
        ssize_t *count = handles_add(&young->references, (uintptr_t)object);
        young->has_failed |= !count || !LIST_ADD(young->all, object);
        if (count) {
            *count = references_to(object);
        }
    }
}

static ssize_t *count_of(const young_objects *young, const void *object) {
    return handles_find(&young->references, (uintptr_t)object);
}

static int subtract(const void *referent, void *young) {
    ssize_t *count = count_of(young, referent);
    if (count) {
        --*count;
    }
    return 0;
}

static int hold(const void *referent, void *context) {
    young_objects *young = context;
    ssize_t *count = count_of(young, referent);
    if (count && *count == 0) {
        *count = -1;
        young->has_failed |= !LIST_ADD(young->held, referent);
    }
    return 0;
}

/* `mark` may be NULL for frozen objects too. Returns false if it could not tell, or `visit` has. */
static bool each_garbage(const void *mark, bool (*visit)(const void *object)) {
    young_objects young = {.references.record_size = sizeof(ssize_t)};
    python_hold still = python_hold_still();
    young.has_failed |= mark ? !each_tracked_since(mark, add_if_young, &young)
                             : !each_tracked(ALL_OBJECTS, NULL, add_if_young, &young);
    for (size_t i = 0; i < young.all.count; i++) {
        each_referent(young.all.items[i], subtract, &young);
    }
    for (size_t i = 0; !young.has_failed && i < young.all.count; i++) {
        const void *object = young.all.items[i];
        young.has_failed = *count_of(&young, object) != 0 && !LIST_ADD(young.held, object);
    }
    for (size_t i = 0; !young.has_failed && i < young.held.count; i++) {
        each_referent(young.held.items[i], hold, &young);
    }
    for (size_t i = 0; !young.has_failed && i < young.all.count; i++) {
        const void *object = young.all.items[i];
        young.has_failed = *count_of(&young, object) == 0 && !visit(object);
    }
    python_let_go(still);
    LIST_RELEASE(young.all);
    LIST_RELEASE(young.held);
    handles_release(&young.references);
    return !young.has_failed;
}

static bool note_as_lost(const void *object) {
    return leakloop_python_add_fact((uintptr_t)object, FACT_LOST);
}

bool leakloop_python_add_garbage(void) { return each_garbage(NULL, note_as_lost); }

static bool make_youngest(const void *object) {
    py.untrack(object);
    py.track(object);
    return true;
}

bool leakloop_python_make_garbage_young(const void *mark) {
    caller_state state = measurement_enter();
    bool is_done = each_garbage(mark, make_youngest);
    measurement_leave(state);
    return is_done;
}

/* Only a full collection would. The other free lists are short. */
void leakloop_python_free_spare_tuples(void) {
    enum { LONGEST_KEPT = 20, MOST_KEPT = 2000 };
    python_hold still = python_hold_still();
    for (ssize_t i = 0; i < (ssize_t)LONGEST_KEPT * MOST_KEPT; i++) {
        void *tuple = py.new_tuple(1 + i / MOST_KEPT);
        if (tuple) {
            py.untrack(tuple);
            py.free_untracked(tuple);
        }
    }
    py.clear_error();
    python_let_go(still);
}
