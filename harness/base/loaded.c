#include "base/loaded.h"

#include "base/fork.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

int each_loaded_file(int (*visit)(struct dl_phdr_info *file, size_t size, void *context),
                     void *context) {
    fork_hold_off();
    int result = dl_iterate_phdr(visit, context);
    fork_allow();
    return result;
}

typedef struct search {
    const void *address;
    const char *prefix;
    extent found;
} search;

extent extent_of_file(const struct dl_phdr_info *file) {
    extent extent = {UINTPTR_MAX, 0, file->dlpi_name, file->dlpi_addr, NULL};
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        uintptr_t start = file->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD) {
            extent.start = start < extent.start ? start : extent.start;
            extent.end = end > extent.end ? end : extent.end;
        } else if (segment->p_type == PT_GNU_EH_FRAME) {
            extent.unwind_index = (const void *)start;
        }
    }
    return extent;
}

static int match(struct dl_phdr_info *file, size_t size, void *context) {
    (void)size;
    search *search = context;
    const char *slash = strrchr(file->dlpi_name, '/'), *name = slash ? slash + 1 : file->dlpi_name;
    bool matches = search->prefix ? !strncmp(name, search->prefix, strlen(search->prefix))
                                  : extent_holds(extent_of_file(file), search->address);
    search->found = matches ? extent_of_file(file) : search->found;
    return matches;
}

static __attribute__((noinline)) extent search_under_the_loaders_lock(search search) {
    each_loaded_file(match, &search);
    return search.found;
}

/* glibc's struct dl_find_object, declared here so that a build on an older glibc still uses it. */
typedef struct found_object {
    unsigned long long flags;
    void *start, *end;
    const struct link_map *file;
    void *unwind_index;
    unsigned long long reserved[7];
} found_object;

extern __attribute__((weak)) int find_object(const void *address,
                                             found_object *found) __asm__("_dl_find_object");

extent extent_around(const void *address) {
    found_object found;
    if (!find_object) { /* before glibc 2.35 */
        return search_under_the_loaders_lock((search){.address = address});
    }
    if (find_object(address, &found) != 0) {
        return (extent){0};
    }
    return (extent){(uintptr_t)found.start, (uintptr_t)found.end, found.file->l_name,
                    found.file->l_addr, found.unwind_index};
}

extent loaded_library_named(const char *prefix) {
    return search_under_the_loaders_lock((search){.prefix = prefix});
}

static int read_change_count(struct dl_phdr_info *file, size_t size, void *count) {
    (void)size;
    *(unsigned long long *)count = file->dlpi_adds + file->dlpi_subs;
    return 1;
}

unsigned long long loader_change_count(void) {
    unsigned long long count = 0;
    each_loaded_file(read_change_count, &count);
    return count;
}

void *program_definition(const char *name) {
    int saved_errno = errno;
    own_work_begin();
    /* Not RTLD_DEFAULT, which is our own scope: opened with RTLD_DEEPBIND, we would find ourselves.
     */
    static void *_Atomic program;
    program = program ? program : dlopen(NULL, RTLD_LAZY);
    void *definition = dlsym(program, name);
    if (!definition) {
        dlerror(); /* The program must not find our failure there. */
    }
    own_work_end();
    errno = saved_errno;
    return definition;
}

/* The linker's marks for the two ends of this library. */
extern HIDDEN const char __ehdr_start[], __etext[];

bool is_leakloop_code(const void *address) {
    return (uintptr_t)address >= (uintptr_t)__ehdr_start && (uintptr_t)address < (uintptr_t)__etext;
}

const char *own_path(void) { return extent_around(__ehdr_start).path; }

extern size_t __sanitizer_get_allocated_size(const volatile void *block) __attribute__((weak));

bool under_sanitizer(void) { return __sanitizer_get_allocated_size != NULL; }

bool under_valgrind(void) {
    static _Atomic int answer = -1;
    if (answer < 0) {
        answer = !under_sanitizer() && loaded_library_named("vgpreload_").path;
    }
    return answer;
}
