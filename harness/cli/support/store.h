/* The command's storage: everything goes in an arena and is released at once. None of these fail:
 * without memory the command says so and exits as an error, which leaves every file whole. */
#ifndef LEAKLOOP_CLI_SUPPORT_STORE_H
#define LEAKLOOP_CLI_SUPPORT_STORE_H

#include "base/text.h"

/* Returns `pointer`, which is what an allocation gave. */
__attribute__((returns_nonnull)) void *store_require(void *pointer);

/* The items start zeroed. */
__attribute__((returns_nonnull)) void *store_array(arena *arena, size_t count, size_t size);

/* As arena_grow(). */
__attribute__((returns_nonnull)) void *store_grow(arena *arena, void *items, size_t count,
                                                  size_t size);

/* As ARENA_ADD(). */
#define STORE_ADD(arena, items, count, ...)                                                        \
    ((items) = store_grow(arena, items, count, sizeof(__typeof__(*(items)))),                      \
     (items)[count] = (__VA_ARGS__), (count)++)

/* A copy that is valid UTF-8 and has no control characters. */
const char *store_printable(arena *arena, const char *string);

/* Returns the printable `string`, or a copy of at most `length` bytes that ends in "...". */
const char *store_shortened(arena *arena, const char *string, size_t length);

/* Moves the text into the arena, and leaves it empty. */
char *store_text(arena *arena, text *text);

__attribute__((format(printf, 2, 3))) char *store_format(arena *arena, const char *format, ...);

#endif
