#include "hooks/next.h"

#include "hooks/heap/block_table.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *first_malloc(size_t size) { return resolve_next() ? next.malloc(size) : NULL; }

static void first_free(void *block) {
    if (resolve_next()) {
        next.free(block);
    }
}

static void *first_calloc(size_t count, size_t size) {
    return resolve_next() ? next.calloc(count, size) : NULL;
}

static void *first_realloc(void *block, size_t size) {
    return resolve_next() ? next.realloc(block, size) : NULL;
}

static int first_posix_memalign(void **block, size_t alignment, size_t size) {
    return resolve_next() ? next.posix_memalign(block, alignment, size) : ENOMEM;
}

static void *system_mmap(void *address, size_t length, int protection, int flags, int fd,
                         off_t offset) {
    return (void *)syscall(SYS_mmap, address, length, protection, flags, fd, offset);
}

static int system_munmap(void *address, size_t length) {
    return (int)syscall(SYS_munmap, address, length);
}

static int system_mprotect(void *address, size_t length, int protection) {
    return (int)syscall(SYS_mprotect, address, length, protection);
}

next_definitions next = {.malloc = first_malloc,
                         .free = first_free,
                         .calloc = first_calloc,
                         .realloc = first_realloc,
                         .posix_memalign = first_posix_memalign,
                         .mmap = system_mmap,
                         .munmap = system_munmap,
                         .mprotect = system_mprotect};

enum { MOST_ALLOCATORS = 8 };
static extent other_allocators[MOST_ALLOCATORS];
static _Atomic size_t other_allocator_count;

bool is_allocator_code(const void *address) {
    bool is_found = extent_holds(next.allocator, address);
    for (size_t i = 0; !is_found && i < other_allocator_count; i++) {
        is_found = extent_holds(other_allocators[i], address);
    }
    return is_found;
}

void note_allocator(extent file) {
    if (!is_allocator_code((const void *)file.start) && other_allocator_count < MOST_ALLOCATORS) {
        other_allocators[other_allocator_count] = file;
        other_allocator_count++;
    }
}

static bool is_in_a_runtime(const void *function, extent allocator) {
    const char *path = extent_around(function).path;
    return extent_holds(allocator, function) || !path || strstr(path, "/libstdc++") ||
           strstr(path, "/libc++");
}

/* In the program, which comes before us, or in one of its libraries, which come after. */
static bool has_own_operators(extent allocator) {
    static const char *const replaceable[] = {"_Znwm",
                                              "_Znam",
                                              "_ZdlPv",
                                              "_ZdaPv",
                                              "_ZnwmSt11align_val_t",
                                              "_ZnamSt11align_val_t",
                                              "_ZdlPvSt11align_val_t",
                                              "_ZdaPvSt11align_val_t"};
    for (size_t i = 0; i < sizeof replaceable / sizeof *replaceable; i++) {
        const void *chosen = dlsym(RTLD_DEFAULT, replaceable[i]);
        if ((chosen && !is_leakloop_code(chosen)) ||
            !is_in_a_runtime(dlsym(RTLD_NEXT, replaceable[i]), allocator)) {
            return true;
        }
    }
    return false;
}

/* Loaded late, leakloop has nothing behind it, and is called by no one but itself. */
static void *behind(const char *name) {
    void *definition = dlsym(RTLD_NEXT, name);
    definition = definition ? definition : dlsym(RTLD_DEFAULT, name);
    return is_leakloop_code(definition) ? NULL : definition;
}

bool resolve_next(void) {
    static bool has_begun;
    static next_definitions found; /* No call may reach the allocator until all are known. */
    if (has_begun) {
        return next.route != ROUTE_UNKNOWN;
    }
    has_begun = true;
    int saved_errno = errno;
    found.allocator = under_sanitizer() ? (extent){0} : extent_around(behind("malloc"));
    bool is_bypassed = under_sanitizer() || has_own_operators(found.allocator);
#define FIND_OPERATOR(name, alignment) found.name = dlsym(RTLD_NEXT, #name);
#define FIND(name) found.name = behind(#name);
    NEW_OPERATORS(FIND_OPERATOR)
    DELETE_OPERATORS(FIND_OPERATOR)
    NEXT_FUNCTIONS(FIND)
    found.is_on_jemalloc = extent_holds(found.allocator, found.mallocx);
    found.route = is_bypassed                       ? ROUTE_BYPASSED
                  : under_valgrind() && found._Znwm ? ROUTE_CHECKED
                                                    : ROUTE_DIRECT;
    heap_block_table.is_kept = !under_sanitizer() && !under_valgrind();
    /* Field by field, since a sanitizer's memcpy may not be ready. */
#define KEEP_OPERATOR(name, alignment) next.name = found.name;
#define KEEP(name) next.name = found.name;
    NEW_OPERATORS(KEEP_OPERATOR)
    DELETE_OPERATORS(KEEP_OPERATOR)
    NEXT_FUNCTIONS(KEEP)
    next.allocator = found.allocator;
    next.is_on_jemalloc = found.is_on_jemalloc;
    next.route = found.route;
    errno = saved_errno;
    return true;
}

void *late_operator(const char *name) {
    static const char *const runtimes[] = {"libstdc++.so.6", "libc++.so.1"};
    void *found = NULL;
    own_work_begin();
    for (size_t i = 0; !found && i < sizeof runtimes / sizeof *runtimes; i++) {
        void *runtime = dlopen(runtimes[i], RTLD_LAZY | RTLD_NOLOAD);
        found = runtime ? dlsym(runtime, name) : NULL;
    }
    void *runtime = found ? NULL : dlopen(runtimes[0], RTLD_LAZY);
    found = runtime ? dlsym(runtime, name) : found;
    own_work_end();
    return found;
}

__attribute__((constructor(101))) static void resolve_at_load(void) {
    resolve_next();
    /* A program whose only use of the runtime is these operators was linked without it. */
    if (next.route == ROUTE_BYPASSED && !under_sanitizer()) {
#define FIND_LATE(name, alignment) next.name = next.name ? (void *)next.name : late_operator(#name);
        NEW_OPERATORS(FIND_LATE)
        DELETE_OPERATORS(FIND_LATE)
    }
}
