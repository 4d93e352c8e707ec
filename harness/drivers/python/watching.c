/* Lets the Python package drive a watch. */
#include "drivers/python/binding.h"
#include "drivers/watch/watch.h"

leakloop_run *leakloop_python_watch(const watch_subject *subject,
                                    void (*clear_garbage)(bool at_any_cost),
                                    void (*find_holders)(void)) {
    leakloop_run *run = watch_begin(subject);
    if (run) {
        run->measurement.driver.clear_garbage = clear_garbage;
        run->measurement.driver.find_holders = find_holders;
    }
    return run;
}

bool leakloop_python_watch_step(bool begins_epoch) {
    watch_step(begins_epoch);
    return watch_is_complete();
}

uint64_t leakloop_python_iterations(const leakloop_run *run) {
    return run->measurement.outcome.books.iterations;
}

void leakloop_python_watch_end(void) { watch_end(); }
