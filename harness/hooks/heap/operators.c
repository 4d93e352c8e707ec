/* C++'s operator new and delete, under their mangled names so that the library needs no C++
 * runtime. jemalloc's own operators would bypass malloc, and libstdc++'s would hide the caller. */
#include "hooks/heap/allocator.h"

_Static_assert(sizeof(size_t) == 8, "the mangled names are those of 64-bit targets");

ALWAYS_INLINE void *allocate(size_t size, size_t alignment) {
    size = size ? size : 1;
    if (alignment < sizeof(void *)) {
        return next.malloc(size);
    }
    void *block;
    return next.posix_memalign(&block, alignment, size) == 0 ? block : NULL;
}

/* Under a sanitizer every call needs it, and each dlopen takes long there. */
static void *remembered(void *_Atomic *late, const char *name) {
    if (!*late) {
        *late = late_operator(name);
    }
    return *late;
}

/* On failure the runtime's operator tries again, calls the new-handler and throws. */
#define OPERATOR_NEW(name, alignment)                                                              \
    EXPORT new_operator name;                                                                      \
    EXPORT void *name(size_t size, uintptr_t second, uintptr_t third) {                            \
        void *block =                                                                              \
            LIKELY(resolved()->route == ROUTE_DIRECT) ? allocate(size, alignment) : NULL;          \
        if (!LIKELY(block)) {                                                                      \
            static void *_Atomic late;                                                             \
            new_operator *runtimes = next.name ? (void *)next.name : remembered(&late, #name);     \
            if (next.route == ROUTE_BYPASSED) {                                                    \
                return runtimes(size, second, third);                                              \
            }                                                                                      \
            block = runtimes ? runtimes(size, second, third) : NULL;                               \
        }                                                                                          \
        return counted(block, size, CALLER);                                                       \
    }

static void delete_by(delete_operator *runtimes, void *block, uintptr_t second, uintptr_t third) {
    if (next.route == ROUTE_BYPASSED) {
        runtimes(block, second, third);
        return;
    }
    uncount(block);
    own_work_begin(); /* It may call free(), which must not count the block again. */
    runtimes(block, second, third);
    own_work_end();
}

#define OPERATOR_DELETE(name, unused)                                                              \
    EXPORT delete_operator name;                                                                   \
    EXPORT void name(void *block, uintptr_t second, uintptr_t third) {                             \
        if (LIKELY(resolved()->route == ROUTE_DIRECT) || !next.name) {                             \
            free(block);                                                                           \
        } else {                                                                                   \
            delete_by(next.name, block, second, third);                                            \
        }                                                                                          \
    }

NEW_OPERATORS(OPERATOR_NEW)
DELETE_OPERATORS(OPERATOR_DELETE)
