/* The words through which a loaded file reaches the functions of other files. Use them only inside
 * each_loaded_file(), and only of files that the loader is done with. */
#ifndef LEAKLOOP_ARCH_IMPORTS_H
#define LEAKLOOP_ARCH_IMPORTS_H

#include "base/loaded.h"

typedef struct import {
    const char *name;
    void *_Atomic *slot;
    extent file;
    bool is_read_only;
} import;

/* A file may call its own functions in the same way. `with_own` includes those. */
void imports_each(const struct dl_phdr_info *file, bool with_own,
                  void (*visit)(const import *, void *context), void *context);

static inline void *import_target(const import *import) { return *import->slot; }

/* Until its first call, it leads to a stub in its own file. */
static inline bool import_is_unbound(const import *import) {
    return extent_holds(import->file, import_target(import));
}

/* It stays as it is if its page cannot be made writable. */
void import_rebind(const import *import, void *target);

#endif
