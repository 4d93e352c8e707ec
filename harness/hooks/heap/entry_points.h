/* Calls that reach an allocator without passing malloc as the program knows it: an allocator's own
 * calls, and libc's from a library that was opened with RTLD_DEEPBIND. Exporting those names would
 * capture a library's calls to a copy of its own, so rebinding.c puts these in front instead. */
#ifndef LEAKLOOP_HOOKS_HEAP_ENTRY_POINTS_H
#define LEAKLOOP_HOOKS_HEAP_ENTRY_POINTS_H

#include "base/loaded.h"

typedef enum provider_id {
    LIBC,     /* by the usual names, which most callers have bound to leakloop */
    LIBC_OWN, /* by its own */
    MIMALLOC,
    TCMALLOC,
    TBB,
    PYTORCH,   /* where it has a mimalloc of its own, as on Arm */
    PRELOADED, /* what an allocator in libc's place does for itself, where libc calls malloc */
    PROVIDERS
} provider_id;

typedef struct provider {
    const char *file_prefix, *size_call;
    size_t (*size_of)(void *block); /* NULL until its library is found */
} provider;

typedef struct entry_point {
    provider_id provider;
    const char *name;
    void *counting, *original;
} entry_point;

extern HIDDEN provider providers[PROVIDERS];

#define PYTORCH_ALLOCATE "_ZN3c109alloc_cpuEm"
#define PYTORCH_FREE "_ZN3c108free_cpuEPv"

/* Ends with one that has no name. */
extern HIDDEN entry_point entry_points[];

#endif
