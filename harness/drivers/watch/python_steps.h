/* What the Python package needs to find its steps. Exported but internal, as binding.h is. */
#ifndef LEAKLOOP_DRIVERS_WATCH_PYTHON_STEPS_H
#define LEAKLOOP_DRIVERS_WATCH_PYTHON_STEPS_H

#include <leakloop.h>

/* For Python 3.10 and 3.11, with the GIL. From now on `callback` is called before any code starts
 * that has one of the two names. It gets that code, and then on 3.10 the frame, and on 3.11 the
 * globals and the first variable if that is set. If it raises, so does the call. If it returns
 * True, calls within that one may go unheard. */
LEAKLOOP_API void leakloop_python_hear_calls(void *callback, void *name, void *other_name,
                                             int minor_version);

/* With the GIL; it may set an exception. The handlers of `signals`, a bit for each from 1 on, run
 * before the call or after it. One that raises before it cancels it. */
LEAKLOOP_API void leakloop_python_call_undisturbed(void *callable, uint64_t signals);

#endif
