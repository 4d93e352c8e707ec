/* Tells the watched program from the tools that it starts, which may have a function of the same
 * name. _leakloop_program.py does so for Python, by the same two variables. */
#ifndef LEAKLOOP_DRIVERS_WATCH_PROGRAM_H
#define LEAKLOOP_DRIVERS_WATCH_PROGRAM_H

#include <stdbool.h>

/* Whether this process is the interpreter itself. */
bool program_is_python(void);

bool program_is_installed(void);

/* Whether a bare name may mean a function of this process. */
bool program_is_watched(void);

/* Call with the loader's name for a file that has the function. A process that this one starts is
 * then watched only if it has that file or the same executable. */
void program_pass_on(const char *file);

#endif
