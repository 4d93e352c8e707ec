/* A growing array in leakloop's own storage. Starts as {0}. */
#ifndef LEAKLOOP_BASE_LIST_H
#define LEAKLOOP_BASE_LIST_H

#include "base/pages.h"

#define LIST(type)                                                                                 \
    struct {                                                                                       \
        union {                                                                                    \
            buffer storage;                                                                        \
            type *items; /* NOLINT(bugprone-macro-parentheses): a declaration */                   \
        };                                                                                         \
        size_t count;                                                                              \
    }

/* Returns false when out of memory. */
#define LIST_ADD(list, ...)                                                                        \
    (buffer_reserve(&(list).storage, ((list).count + 1) * sizeof *(list).items) &&                 \
     ((list).items[(list).count++] = (__VA_ARGS__), true))

/* For an empty list, whose items are then zero. */
#define LIST_MAKE(list, wanted)                                                                    \
    (buffer_reserve(&(list).storage, (wanted) * sizeof *(list).items + 1) &&                       \
     ((list).count = (wanted), true))

#define LIST_RELEASE(list) (buffer_release(&(list).storage), (list).count = 0)

#endif
