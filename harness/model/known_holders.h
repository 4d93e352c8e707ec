/* The holders whose growth is no leak of the code under test. What is known of particular libraries
 * for a verdict stands in this one table. */
#ifndef LEAKLOOP_MODEL_KNOWN_HOLDERS_H
#define LEAKLOOP_MODEL_KNOWN_HOLDERS_H

#include <stddef.h>

typedef enum known_kind {
    /* Python classes, by `owner` and `name`. The first three keep their bounds in their own ways. */
    KNOWN_DEQUE,
    KNOWN_LRU_CACHE,
    KNOWN_OPTIMIZER,
    KNOWN_BOUNDED_CLASS,
    KNOWN_PACKAGE,         /* all that the Python package `owner` keeps */
    KNOWN_NATIVE_VARIABLE, /* a table that hangs from `name`, in the file `owner` */
    KNOWN_NATIVE_ENTRIES,  /* what the function `name` allocates there */
} known_kind;

typedef struct known_holder {
    known_kind kind;
    const char *owner, *name;
    const char *words; /* for the remark; NULL for a class with a declared bound */
    /* A class's attributes. Any other that has `private` in its name is its own bookkeeping. */
    const char *bound, *items, *private;
    const char *unless; /* the row does not hold while stacks through this Python file grow */
} known_holder;

extern const known_holder known_holders[];
extern const size_t known_holder_count;

#endif
