#include "drivers/python/watching.h"

#include "base/fork.h"
#include "drivers/python/callbacks.h"
#include "drivers/watch/allocations.h"
#include "drivers/watch/parent_steps.h"
#include "meters/heap.h"
#include "session/passes.h"

static package_callback *clear_in_package;

/* A full collection writes to every object, so a forked child would copy all of its parent's. */
static void clear_garbage(collection collection) {
    bool is_too_much = collection == COLLECT_ALL && fork_generation() > 0;
    call_package(clear_in_package, is_too_much ? COLLECT_YOUNG : (int)collection);
}

leakloop_run *leakloop_python_watch(const watch_subject *subject, package_callback *clear) {
    leakloop_run *run = watch_begin(subject);
    if (run) {
        clear_in_package = clear;
        run->measurement.driver.clear_garbage = clear_garbage;
    }
    return run;
}

bool leakloop_python_watch_step(bool begins_epoch) {
    watch_step(begins_epoch);
    return watch_is_complete();
}

uint64_t leakloop_python_iterations(const leakloop_run *run) {
    return run->measurement.outcome.session.iterations;
}

void leakloop_python_watch_end(void) { watch_end(); }

void leakloop_python_watch_discard(void) { watch_discard(); }

int leakloop_python_parent(void) {
    caller_state state = measurement_enter();
    int parent = parent_steps_pid();
    measurement_leave(state);
    return parent;
}

uint64_t leakloop_python_parents_steps(void) { return parent_steps_due(true); }

void leakloop_python_note_passes(void) { phase_set((phase){phase_now().step, true}); }

void leakloop_python_note_pool_peak(const char *pool, int64_t peak) {
    high_water_note_pool(pool, peak);
}

int64_t leakloop_python_rough_level(void) { return heap_level_roughly(); }

static void trace_passes(measurement *measurement, void *does) {
    passes_trace(measurement && *(const bool *)does);
}

void leakloop_python_trace_passes(bool does) { watch_with_turn(trace_passes, &does); }

typedef struct traced_passes {
    uint64_t count;
    const uintptr_t *stacks;
    size_t stack_count;
    bool has_holder;
} traced_passes;

static void explain_passes(measurement *measurement, void *context) {
    traced_passes *traced = context;
    traced->has_holder = measurement && passes_explain(measurement, traced->count, traced->stacks,
                                                       traced->stack_count);
    if (traced->has_holder) {
        measurement_store(measurement);
    }
}

bool leakloop_python_explain_passes(uint64_t passes, const uintptr_t *stacks, size_t stack_count) {
    traced_passes traced = {passes, stacks, stack_count, false};
    watch_with_turn(explain_passes, &traced);
    return traced.has_holder;
}

typedef struct settlement {
    bool is_wasted, is_last;
} settlement;

static void settle_passes(measurement *measurement, void *context) {
    const settlement *settled = context;
    const loop_result *found = passes_settle(settled->is_wasted);
    if (measurement) {
        measurement_store(measurement);
    }
    if (measurement && found && !settled->is_last) {
        terminal_report_passes(&measurement->outcome, found);
    }
}

void leakloop_python_settle_passes(bool is_wasted, bool is_last) {
    watch_with_turn(settle_passes, &(settlement){is_wasted, is_last});
}

void leakloop_python_name_program(const char *name) { allocations_name_program(name); }

void leakloop_python_note_refusal(const char *pool, uint64_t bytes, const char *file,
                                  const char *function, int line) {
    frame at = {function, file, PYTHON_MODULE, .line = line};
    watch_with_turn(allocations_note_shortage,
                    &(request){pool, bytes, ALLOCATION_REFUSED, .at = at});
}

bool leakloop_python_has_shortage(void) { return shortage_take_news(); }

static void name_large_holders(measurement *measurement, void *holders) {
    shortage_add_holder(NULL, 0, 0);
    for (const large_holder *each = holders; each->holder; each++) {
        shortage_add_holder(each->holder, each->bytes, each->block);
    }
    allocations_report(measurement, true);
    allocations_keep_spare(true);
}

void leakloop_python_name_large_holders(const large_holder *holders) {
    watch_with_turn(name_large_holders, (void *)holders);
}
