/* C++'s operator new and delete, under their mangled names so that the library needs no C++
 * runtime. jemalloc's own operators would bypass malloc, and libstdc++'s would hide the caller. */
#include "hooks/heap/allocator.h"

#include <dlfcn.h>
#include <stdlib.h>

_Static_assert(sizeof(size_t) == 8, "the mangled names below are those of 64-bit targets");

typedef enum route {
    ROUTE_UNKNOWN,
    ROUTE_DIRECT,   /* straight to malloc and free */
    ROUTE_CHECKED,  /* counted here, but done by Valgrind's operators, which check their pairing */
    ROUTE_BYPASSED, /* left to a sanitizer, or to the runtime that calls the program's operators */
} route;

static route choose_route(void) {
    static const char *const replaceable[] = {
        "_Znwm",
        "_Znam",
        "_ZdlPv",
        "_ZdaPv",
        "_ZnwmSt11align_val_t",
        "_ZnamSt11align_val_t",
        "_ZdlPvSt11align_val_t",
        "_ZdaPvSt11align_val_t",
    };
    if (under_sanitizer()) {
        return ROUTE_BYPASSED;
    }
    for (size_t i = 0; i < sizeof replaceable / sizeof *replaceable; i++) {
        const void *chosen = program_definition(replaceable[i]);
        if (chosen && !is_leakloop_code(chosen)) {
            return ROUTE_BYPASSED;
        }
    }
    return under_valgrind() ? ROUTE_CHECKED : ROUTE_DIRECT;
}

static _Atomic route chosen_route;

static route current_route(void) {
    if (LOAD(chosen_route) == ROUTE_UNKNOWN) {
        STORE(chosen_route, choose_route());
    }
    return LOAD(chosen_route);
}

/* A look-up wipes out what dlerror() has to say, so it must not happen behind the program's back.
 */
__attribute__((constructor)) static void choose_early(void) { current_route(); }

/* In Python the C++ runtime arrives with an extension module, where RTLD_NEXT does not look. */
static void *runtime_operator(void *_Atomic *cache, const char *name) {
    static const char *const runtimes[] = {"libstdc++.so.6", "libc++.so.1"};
    void *found = next_definition(cache, name);
    own_work_begin();
    for (size_t i = 0; !found && i < sizeof runtimes / sizeof *runtimes; i++) {
        void *runtime = dlopen(runtimes[i], RTLD_LAZY | RTLD_NOLOAD);
        found = runtime ? dlsym(runtime, name) : NULL;
    }
    /* A program whose only use of the runtime is these operators was linked without it. */
    if (!found) {
        void *runtime = dlopen(runtimes[0], RTLD_LAZY);
        found = runtime ? dlsym(runtime, name) : NULL;
    }
    own_work_end();
    STORE(*cache, found);
    return found;
}

/* Every operator takes up to three words, and ignores any that are passed beyond its own. */
typedef void *new_operator(size_t size, uintptr_t second, uintptr_t third);
typedef void delete_operator(void *block, uintptr_t second, uintptr_t third);

ALWAYS_INLINE void *allocate(size_t size, size_t alignment) {
    size = size ? size : 1;
    if (alignment < sizeof(void *)) {
        return next_allocator.malloc(size);
    }
    void *block;
    return next_allocator.posix_memalign(&block, alignment, size) == 0 ? block : NULL;
}

/* On failure the runtime's operator tries again, calls the new-handler and throws. */
#define OPERATOR_NEW(name, alignment)                                                              \
    EXPORT new_operator name;                                                                      \
    EXPORT void *name(size_t size, uintptr_t second, uintptr_t third) {                            \
        static void *_Atomic cache;                                                                \
        bool direct =                                                                              \
            LIKELY(LOAD(chosen_route) == ROUTE_DIRECT) || current_route() == ROUTE_DIRECT;         \
        void *block = direct ? allocate(size, alignment) : NULL;                                   \
        if (!LIKELY(block)) {                                                                      \
            new_operator *next = runtime_operator(&cache, #name);                                  \
            if (current_route() == ROUTE_BYPASSED) {                                               \
                return next(size, second, third);                                                  \
            }                                                                                      \
            block = next ? next(size, second, third) : NULL;                                       \
        }                                                                                          \
        return counted(block, size, CALLER);                                                       \
    }

static void delete_by_route(void *_Atomic *cache, const char *name, void *block, uintptr_t second,
                            uintptr_t third) {
    if (current_route() == ROUTE_DIRECT) {
        free(block);
        return;
    }
    delete_operator *next = runtime_operator(cache, name);
    if (current_route() == ROUTE_BYPASSED) {
        next(block, second, third);
        return;
    }
    uncount(block);
    own_work_begin(); /* It may call free(), which must not count the block again. */
    next(block, second, third);
    own_work_end();
}

#define OPERATOR_DELETE(name)                                                                      \
    EXPORT delete_operator name;                                                                   \
    EXPORT void name(void *block, uintptr_t second, uintptr_t third) {                             \
        static void *_Atomic cache;                                                                \
        if (LIKELY(LOAD(chosen_route) == ROUTE_DIRECT)) {                                          \
            free(block);                                                                           \
        } else {                                                                                   \
            delete_by_route(&cache, #name, block, second, third);                                  \
        }                                                                                          \
    }

OPERATOR_NEW(_Znwm, 0)
OPERATOR_NEW(_Znam, 0)
OPERATOR_NEW(_ZnwmRKSt9nothrow_t, 0)
OPERATOR_NEW(_ZnamRKSt9nothrow_t, 0)
OPERATOR_NEW(_ZnwmSt11align_val_t, second)
OPERATOR_NEW(_ZnamSt11align_val_t, second)
OPERATOR_NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, second)
OPERATOR_NEW(_ZnamSt11align_val_tRKSt9nothrow_t, second)

OPERATOR_DELETE(_ZdlPv)
OPERATOR_DELETE(_ZdaPv)
OPERATOR_DELETE(_ZdlPvm)
OPERATOR_DELETE(_ZdaPvm)
OPERATOR_DELETE(_ZdlPvRKSt9nothrow_t)
OPERATOR_DELETE(_ZdaPvRKSt9nothrow_t)
OPERATOR_DELETE(_ZdlPvSt11align_val_t)
OPERATOR_DELETE(_ZdaPvSt11align_val_t)
OPERATOR_DELETE(_ZdlPvmSt11align_val_t)
OPERATOR_DELETE(_ZdaPvmSt11align_val_t)
OPERATOR_DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t)
OPERATOR_DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t)
