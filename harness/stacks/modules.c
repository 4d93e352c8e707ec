#include "stacks/modules.h"

#include "base/pages.h"

#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static arena storage;
static module *newest;

static module *create(const char *loaded_as) {
    /* Static, because this runs inside malloc on stacks of any size; the lock guards it. */
    static char resolved[PATH_MAX];
    const char *path = *loaded_as ? loaded_as : "/proc/self/exe";
    if ((*path != '/' || !*loaded_as) && realpath(path, resolved)) {
        path = resolved;
    }
    module *created = arena_take(&storage, sizeof *created);
    if (!created) {
        return NULL;
    }
    created->loaded_as = arena_copy(&storage, loaded_as, strlen(loaded_as));
    created->path = arena_copy(&storage, path, strlen(path));
    if (!created->loaded_as || !created->path) {
        return NULL;
    }
    created->older = newest;
    return newest = created;
}

static module *module_named(const char *loaded_as) {
    pthread_mutex_lock(&lock);
    module *found = newest;
    while (found && strcmp(found->loaded_as, loaded_as) != 0) {
        found = found->older;
    }
    found = found ? found : create(loaded_as);
    pthread_mutex_unlock(&lock);
    return found;
}

typedef struct search {
    void *const *addresses;
    size_t count;
    location *locations;
} search;

static int search_file(struct dl_phdr_info *file, size_t size, void *context) {
    (void)size;
    const search *search = context;
    module *module = NULL;
    for (size_t s = 0; s < file->dlpi_phnum; s++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[s];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) {
            continue;
        }
        for (size_t i = 0; i < search->count; i++) {
            uintptr_t offset = (uintptr_t)search->addresses[i] - file->dlpi_addr;
            if (offset - segment->p_vaddr <= segment->p_memsz) {
                module = module ? module : module_named(file->dlpi_name);
                search->locations[i] = (location){module, offset};
            }
        }
    }
    return 0;
}

void modules_locate(void *const *addresses, size_t count, location *locations) {
    for (size_t i = 0; i < count; i++) {
        locations[i] = (location){NULL, (uintptr_t)addresses[i]};
    }
    dl_iterate_phdr(search_file, &(search){addresses, count, locations});
}

void modules_forked(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    storage = (arena){0};
}
