/* Which libraries the program has loaded, found out without loading any. */
#ifndef LEAKLOOP_BASE_LOADED_H
#define LEAKLOOP_BASE_LOADED_H

#include "base/own_work.h"

/* The first loaded library whose file name starts with `prefix`. All zero if there is none. */
extent loaded_library_named(const char *prefix);

/* Goes up whenever a library is loaded. */
unsigned long long load_count(void);

#endif
