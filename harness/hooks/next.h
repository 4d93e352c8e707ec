/* The one resolver: the definitions that leakloop's own stand in front of. All are looked up at
 * once, by the first interposed call or else at load, so before there is a second thread. A later
 * look-up could wait for the loader's lock for good, and would wipe out what dlerror() has to say.
 */
#ifndef LEAKLOOP_HOOKS_NEXT_H
#define LEAKLOOP_HOOKS_NEXT_H

#include "base/loaded.h"

#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <threads.h>

/* jemalloc's own calls. */
EXPORT void *mallocx(size_t size, int flags);
EXPORT void *rallocx(void *block, size_t size, int flags);
EXPORT size_t xallocx(void *block, size_t size, size_t extra, int flags);
EXPORT void dallocx(void *block, int flags);
EXPORT void sdallocx(void *block, size_t size, int flags);

/* From glibc 2.31, which a program may have though the build has not. */
int pthread_clockjoin_np(pthread_t id, void **result, clockid_t clock, /* NOLINT: declared twice */
                         const struct timespec *deadline);

/* What _FORTIFY_SOURCE makes of longjmp(). */
__attribute__((noreturn)) void __longjmp_chk(jmp_buf target, int value);

/* clang-format off */

#define JUMP_FUNCTIONS(X) X(longjmp) X(_longjmp) X(siglongjmp) X(__longjmp_chk)

/* Those that may be missing come first, since only a success clears the loader's error. */
#define NEXT_FUNCTIONS(X) \
    X(mallocx) X(rallocx) X(xallocx) X(dallocx) X(sdallocx) X(pthread_clockjoin_np) \
    X(pthread_create) X(pthread_detach) X(pthread_join) X(pthread_tryjoin_np) \
    X(pthread_timedjoin_np) X(thrd_create) X(thrd_detach) X(thrd_join) \
    X(wait4) X(waitid) X(mmap) X(munmap) X(mprotect) JUMP_FUNCTIONS(X) \
    X(aligned_alloc) X(memalign) X(valloc) X(pvalloc) \
    X(posix_memalign) X(realloc) X(calloc) X(free) X(malloc)

/* C++'s operators under their mangled names. `second` is the argument that gives an alignment. */
#define NEW_OPERATORS(X) \
    X(_Znwm, 0) X(_Znam, 0) X(_ZnwmRKSt9nothrow_t, 0) X(_ZnamRKSt9nothrow_t, 0) \
    X(_ZnwmSt11align_val_t, second) X(_ZnamSt11align_val_t, second) \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, second) X(_ZnamSt11align_val_tRKSt9nothrow_t, second)

#define DELETE_OPERATORS(X) \
    X(_ZdlPv, 0) X(_ZdaPv, 0) X(_ZdlPvm, 0) X(_ZdaPvm, 0) \
    X(_ZdlPvRKSt9nothrow_t, 0) X(_ZdaPvRKSt9nothrow_t, 0) \
    X(_ZdlPvSt11align_val_t, 0) X(_ZdaPvSt11align_val_t, 0) \
    X(_ZdlPvmSt11align_val_t, 0) X(_ZdaPvmSt11align_val_t, 0) \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, 0) X(_ZdaPvSt11align_val_tRKSt9nothrow_t, 0)

/* clang-format on */

/* Every operator takes up to three words, and ignores any that are passed beyond its own. */
typedef void *new_operator(size_t size, uintptr_t second, uintptr_t third);
typedef void delete_operator(void *block, uintptr_t second, uintptr_t third);

typedef enum operator_route {
    ROUTE_UNKNOWN,
    ROUTE_DIRECT,   /* straight to malloc and free */
    ROUTE_CHECKED,  /* counted here, but done by Valgrind's operators, which check their pairing */
    ROUTE_BYPASSED, /* left to a sanitizer, or to the runtime that calls the program's operators */
} operator_route;

typedef struct next_definitions {
#define FUNCTION(name) __typeof__ (&(name))(name);
#define NEW(name, alignment) new_operator *(name);
#define DELETE(name, alignment) delete_operator *(name);
    NEXT_FUNCTIONS(FUNCTION)
    NEW_OPERATORS(NEW)
    DELETE_OPERATORS(DELETE)
#undef FUNCTION
#undef NEW
#undef DELETE
    operator_route route;
    extent allocator;    /* the file that holds the real malloc */
    bool is_on_jemalloc; /* jemalloc's own calls count only if it is also the malloc */
} next_definitions;

/* The last five functions of the list can be called from the first instruction: each starts as one
 * that resolves. mmap, munmap and mprotect go straight to the kernel until then, because jemalloc
 * maps memory while it starts up, when a look-up could call back into it. All else needs
 * resolved(). */
extern HIDDEN next_definitions next;

/* Returns false only to the look-up's own calls. It may allocate, and copes with being refused. */
bool resolve_next(void);

ALWAYS_INLINE const next_definitions *resolved(void) {
    if (!LIKELY(next.route)) {
        resolve_next();
    }
    return &next;
}

/* Whether the code is that of malloc's file, or of another allocator whose blocks are counted. The
 * second adds such a one, and is for the loop's thread. */
bool is_allocator_code(const void *address);
void note_allocator(extent file);

/* An operator of a C++ runtime that has come after start-up, as with a Python extension, or that
 * the linker has dropped. It takes the loader's lock, so it is only for throwing std::bad_alloc. */
void *late_operator(const char *name);

#endif
