#include "base/own_work.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>

THREAD_LOCAL thread_state this_thread;

static void *look_up(void *scope, const char *name) {
    int saved_errno = errno;
    own_work_begin();
    void *definition = dlsym(scope, name);
    if (!definition) {
        dlerror(); /* The program must not find our failure there. */
    }
    own_work_end();
    errno = saved_errno;
    return definition;
}

void *next_definition(void *_Atomic *cache, const char *name) {
    void *definition = atomic_load_explicit(cache, memory_order_relaxed);
    if (!definition) {
        definition = look_up(RTLD_NEXT, name);
        atomic_store_explicit(cache, definition, memory_order_relaxed);
    }
    return definition;
}

void *program_definition(const char *name) { return look_up(RTLD_DEFAULT, name); }

typedef struct search {
    const void *address;
    extent found;
} search;

static int match_extent(struct dl_phdr_info *file, size_t size, void *context) {
    (void)size;
    search *search = context;
    extent extent = {UINTPTR_MAX, 0, file->dlpi_name};
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        uintptr_t start = file->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD) {
            extent.start = start < extent.start ? start : extent.start;
            extent.end = end > extent.end ? end : extent.end;
        }
    }
    if (!extent_holds(extent, search->address)) {
        return 0;
    }
    search->found = extent;
    return 1;
}

extent extent_around(const void *address) {
    search search = {.address = address};
    dl_iterate_phdr(match_extent, &search);
    return search.found;
}

/* The linker's marks for the two ends of this library. */
extern HIDDEN const char __ehdr_start[], __etext[];

bool is_leakloop_code(const void *address) {
    return (uintptr_t)address >= (uintptr_t)__ehdr_start && (uintptr_t)address < (uintptr_t)__etext;
}

extern size_t __sanitizer_get_allocated_size(const volatile void *block) __attribute__((weak));

bool under_sanitizer(void) { return __sanitizer_get_allocated_size != NULL; }

static int match_valgrind(struct dl_phdr_info *file, size_t size, void *context) {
    (void)size;
    (void)context;
    return strstr(file->dlpi_name, "/vgpreload_") != NULL;
}

bool under_valgrind(void) { return dl_iterate_phdr(match_valgrind, NULL) != 0; }
