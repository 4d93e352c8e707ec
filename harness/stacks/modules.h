/* Turns code addresses into file and offset at once, so that they outlive a dlclose. */
#ifndef LEAKLOOP_STACKS_MODULES_H
#define LEAKLOOP_STACKS_MODULES_H

#include <stddef.h>
#include <stdint.h>

/* One for each path, kept for the life of the process. */
typedef struct module {
    struct module *older;
    const char *loaded_as; /* the loader's name for it */
    const char *path;
    uint64_t version; /* for queries.c */
} module;

typedef struct location {
    module *module; /* NULL for code in no file, whose offset is then its address */
    uintptr_t offset;
} location;

/* For any thread, from inside any interposed call. */
void modules_locate(void *const *addresses, size_t count, location *locations);

#endif
