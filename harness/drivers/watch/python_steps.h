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

/* For the same releases: has the calls of python_codes.h heard. */
LEAKLOOP_API void leakloop_python_evaluate(int minor_version);

/* With the GIL, in any release. Calls it with the arguments before the first NULL, where neither
 * torch.compile nor the evaluator hears of that. Returns a new reference, or NULL. */
void *python_call_aside(void *callable, const void *first, const void *second, const void *third);

/* For any thread, from inside an interposed call. They have the main thread call `attend` in
 * _leakloop_imports.py soon; the second only until that has returned False. */
void python_ask_attention(void);
void python_ask_attention_to_parent(void);

/* With the GIL; it may set an exception. The handlers of `signals`, a bit for each from 1 on, run
 * before the call or after it. One that raises before it cancels it. */
LEAKLOOP_API void leakloop_python_call_undisturbed(void *callable, uint64_t signals);

#endif
