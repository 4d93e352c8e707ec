/* Calls into the package, where a signal's handler may raise at any moment. */
#ifndef LEAKLOOP_DRIVERS_PYTHON_CALLBACKS_H
#define LEAKLOOP_DRIVERS_PYTHON_CALLBACKS_H

#include "drivers/python/binding.h"

/* Of the run that the package searches for; see meter_state.h. */
const char *sought_roots(void);

/* Returns whether the work was done. The package keeps the program's exception for later, and the
 * work is begun again. */
static inline bool call_package(package_callback *work, int argument) {
    enum { MOST_TRIES = 8 };
    int outcome = CALLBACK_INTERRUPTED;
    for (int tries = 0; outcome == CALLBACK_INTERRUPTED && tries < MOST_TRIES; tries++) {
        outcome = work(argument);
    }
    return outcome == CALLBACK_DONE;
}

#endif
