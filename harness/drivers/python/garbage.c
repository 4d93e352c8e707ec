/* Finds what a collection would free of the loop's objects, by the collector's own reasoning, but
 * with the counts kept aside. */
#include "base/fork.h"
#include "base/handles.h"
#include "drivers/loop.h"
#include "drivers/python/binding.h"
#include "drivers/python/blocks.h"
#include "drivers/python/objects.h"
#include "drivers/python/tracked.h"
#include "explain/holders/fates.h"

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

/* Returns false if it could not tell, or `visit` has. */
static bool each_garbage(bool (*visit)(const void *object, void *context), void *context) {
    young_objects young = {.references.record_size = sizeof(ssize_t)};
    python_hold still = python_hold_still();
    young.has_failed |= !each_tracked(ALL_OBJECTS, NULL, add_if_young, &young);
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
        young.has_failed = *count_of(&young, object) == 0 && !visit(object, context);
    }
    python_let_go(still);
    LIST_RELEASE(young.all);
    LIST_RELEASE(young.held);
    handles_release(&young.references);
    return !young.has_failed;
}

static bool claim_as_lost(const void *object, void *context) {
    (void)context;
    return leakloop_python_claim((uintptr_t)object, CLAIM_LOST);
}

bool leakloop_python_claim_garbage(void) { return each_garbage(claim_as_lost, NULL); }

static bool is_still_rare(const void *object, void *births) {
    cohorts_add(births, birth_of(object), &(plan){0});
    return !((cohorts *)births)->has_third;
}

bool leakloop_python_may_have_garbage(void) {
    caller_state state = measurement_enter();
    bool may_have = fork_generation() == 0 || !each_garbage(is_still_rare, &(cohorts){0});
    measurement_leave(state);
    return may_have;
}
