#include "stacks/capture.h"

#include "base/fork.h"
#include "base/hash.h"
#include "stacks/walk.h"

enum { MOST_IDLE = 64 };

lock keeping_stacks;
static capture *_Atomic idle_captures[MOST_IDLE];

static capture *borrow(void) {
    for (size_t i = 0; i < MOST_IDLE; i++) {
        capture *idle = LOAD(idle_captures[i]) ? atomic_exchange(&idle_captures[i], NULL) : NULL;
        if (idle) {
            return idle;
        }
    }
    return pages_map(sizeof(capture));
}

capture *capture_take(void) {
    capture *taken = borrow();
    if (!taken) {
        return NULL;
    }
    taken->call_count = python_calls(taken->calls, MAX_PYTHON_DEPTH);
    taken->depth = walk_stack(taken->addresses, MAX_DEPTH,
                              taken->call_count ? python_evaluator() : (extent){0});
    taken->hash = 0;
    /* From 3.15 an instruction calls through a helper, and through another once it is specialized.
     */
    bool ends_in_helper = taken->call_count && taken->depth > 1 &&
                          python_has_code(taken->addresses[taken->depth - 1]);
    for (size_t i = 0; i < taken->depth - ends_in_helper; i++) {
        taken->hash = hash_add(taken->hash, (uintptr_t)taken->addresses[i]);
    }
    for (size_t i = 0; i < taken->call_count; i++) {
        taken->hash = hash_add(taken->hash, python_call_key(taken->calls[i]));
    }
    return taken;
}

void capture_return(capture *used) {
    for (size_t i = 0; used && i < MOST_IDLE; i++) {
        capture *none = NULL;
        if (atomic_compare_exchange_strong(&idle_captures[i], &none, used)) {
            return;
        }
    }
    pages_unmap(used, sizeof *used);
}

static void reset_lock(void) { lock_reset(&keeping_stacks); }
IN_FORKED_CHILD(reset_lock);
