/* Whether a symbol is the function that --step names. It reads mangled names itself, since loading
 * a C++ runtime for that could displace the program's own. */
#ifndef LEAKLOOP_SYMBOLS_SYMBOL_NAMES_H
#define LEAKLOOP_SYMBOLS_SYMBOL_NAMES_H

#include <stdbool.h>

/* `wanted` is a symbol, `function` or `Scope::function`, perhaps with parameters after it. A copy
 * that the compiler has specialised matches too, and a piece that it has split off does not. */
bool symbol_is_of(const char *symbol, const char *wanted);

/* Whether that has this name, whatever its scope. */
bool bare_name_is_of(const char *name, const char *wanted);

#endif
