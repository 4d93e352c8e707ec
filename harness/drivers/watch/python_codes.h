/* Hears the outermost calls of a few functions of the frameworks, such as a module's __call__. A
 * hook of PyTorch's own would slow every layer down, and change what torch.compile makes. All is
 * with the GIL. */
#ifndef LEAKLOOP_DRIVERS_WATCH_PYTHON_CODES_H
#define LEAKLOOP_DRIVERS_WATCH_PYTHON_CODES_H

#include <leakloop.h>

/* Both are borrowed for good. Codes with the same callback count as within each other. With
 * `by_rounds` it is called only when the same object is called from the same place again. Without,
 * it is given a number that stands for the place. */
LEAKLOOP_API void leakloop_python_hear_code(const void *code, void *callback, bool by_rounds);

/* The PyMethodDefs of two callbacks for sys.monitoring. The one for PY_START has None as its
 * `self`. The one for RAISE has a callable, which gets each MemoryError and RuntimeError. */
LEAKLOOP_API const void *leakloop_python_start_callback(void);
LEAKLOOP_API const void *leakloop_python_raise_callback(void);

bool python_codes_have(const void *code);

/* For a frame that is starting. Returns -1 with an exception, and 1 for the outermost of a round's
 * codes. */
int python_codes_hear(const void *code, const char *frame);

#endif
