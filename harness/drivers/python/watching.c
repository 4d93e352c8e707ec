/* Lets the Python package drive a watch. */
#include "base/fork.h"
#include "drivers/python/callbacks.h"
#include "drivers/watch/watch.h"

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
