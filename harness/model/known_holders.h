/* What is known of the holders in particular libraries stands in this one table. The growth of a
 * row without a cure is no leak of the code under test. */
#ifndef LEAKLOOP_MODEL_KNOWN_HOLDERS_H
#define LEAKLOOP_MODEL_KNOWN_HOLDERS_H

#include <stddef.h>

typedef enum known_kind {
    /* Python classes, by `owner` and `name`. The first three keep their bounds in their own ways.
     */
    KNOWN_DEQUE,
    KNOWN_LRU_CACHE,
    KNOWN_OPTIMIZER,
    KNOWN_BOUNDED_CLASS,
    KNOWN_PACKAGE, /* all that the Python package `owner` keeps */
    KNOWN_STORE,   /* a class whose containers grow until the user empties them */
    /* The caches that the folders `owner` fill, once a stack through the files `name` grows. Both
     * are lists with colons, and `words` names the compiler. */
    KNOWN_COMPILER,
    KNOWN_NATIVE_VARIABLE, /* a table that hangs from `name`, in the file `owner` */
    KNOWN_NATIVE_ENTRIES,  /* what the function `name` allocates there */
    /* What is allocated beneath a function that has both `owner` and `name` in its name, in any
     * file, since a test framework is often compiled into the program. */
    KNOWN_FRAMEWORK_RECORDS,
    KNOWN_LAZY_ARRAY, /* a Python class whose objects keep their graph until they are evaluated */
    /* A chain, and any other holder, of what functions with `owner` in their name allocate. */
    KNOWN_NATIVE_GRAPH,
    KNOWN_NATIVE_TAPE,
    KNOWN_THREAD_POOL, /* under `watch`, the threads of the function `name` in the file `owner` */
    /* Under `watch`, by a file with `owner` in its name. The first is for the filling of room that
     * is reserved through it, and the second for what it maps itself. */
    KNOWN_NATIVE_ARRAYS,
    KNOWN_NATIVE_MAPPINGS,
    /* What is allocated beneath the file `owner`: through its function `name` if there is one, and
     * on behalf of the file `caller` if there is one. */
    KNOWN_NATIVE_CALL,
    /* Under `watch`, what the function `name` of the loader `owner` allocates for each thread. */
    KNOWN_THREAD_STORAGE,
} known_kind;

/* _holders/known.py mirrors it. */
typedef struct known_holder {
    known_kind kind;
    const char *owner, *name;
    const char *words; /* for the remark; NULL for a class with a declared bound */
    /* A class's attributes. Any other that has `private` in its name is its own bookkeeping. */
    const char *bound, *items, *private;
    /* The row does not hold while stacks grow through this Python file, or framework's function. */
    const char *unless;
    const char *cure;
    const char *caller;
} known_holder;

extern const known_holder known_holders[];
extern const size_t known_holder_count;

#endif
