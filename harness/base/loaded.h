/* What the program has loaded, found out without loading anything. */
#ifndef LEAKLOOP_BASE_LOADED_H
#define LEAKLOOP_BASE_LOADED_H

#include "base/own_work.h"

#include <link.h>

/* Where a loaded file lies in memory. */
typedef struct extent {
    uintptr_t start, end;
    const char *path;         /* "" for the main program */
    uintptr_t base;           /* what the loader has added to the file's addresses */
    const void *unwind_index; /* its .eh_frame_hdr, or NULL */
} extent;

/* These three may be called inside an interposed call. */

/* All zero if no loaded file holds `address`. */
extent extent_around(const void *address);

static inline bool extent_holds(extent extent, const void *address) {
    return (uintptr_t)address >= extent.start && (uintptr_t)address < extent.end;
}

bool is_leakloop_code(const void *address);

/* The rest take one of the loader's locks. */

/* As dl_iterate_phdr(), but no other thread forks meanwhile. */
int each_loaded_file(int (*visit)(struct dl_phdr_info *file, size_t size, void *context),
                     void *context);

extent extent_of_file(const struct dl_phdr_info *file);

/* The first loaded library whose file name starts with `prefix`. All zero if there is none. */
extent loaded_library_named(const char *prefix);

/* The loader's name for this library. */
const char *own_path(void);

/* Goes up whenever a library is loaded or unloaded. */
unsigned long long loader_change_count(void);

/* The definition that the program itself would call. NULL if there is none. */
void *program_definition(const char *name);

/* Whether a sanitizer that brings its own malloc is in the process. */
bool under_sanitizer(void);

/* It takes that lock only the first time, which is at load. */
bool under_valgrind(void);

#endif
