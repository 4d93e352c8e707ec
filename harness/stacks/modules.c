#include "stacks/modules.h"

#include "base/fork.h"
#include "base/loaded.h"
#include "base/lock.h"
#include "base/pages.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static lock guard;
static arena storage;
static module *newest;

/* The program may change folder before the file is read. */
static const char *keep_full_path(const char *loaded_as) {
    static char path[PATH_MAX];
    if (!*loaded_as) {
        long length = syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof path);
        return arena_copy(&storage, path, length > 0 ? (size_t)length : 0);
    }
    bool is_relative = *loaded_as != '/' && strchr(loaded_as, '/');
    long length =
        is_relative ? syscall(SYS_getcwd, path, sizeof path) : 0; /* with its terminator */
    size_t folder = length > 0 ? (size_t)length : 0;
    loaded_as += folder && !strncmp(loaded_as, "./", 2) ? 2 : 0;
    char *kept = arena_take(&storage, folder + strlen(loaded_as) + 1);
    if (kept && folder) {
        memcpy(kept, path, folder - 1);
        kept[folder - 1] = '/';
    }
    return kept ? (char *)memcpy(kept + folder, loaded_as, strlen(loaded_as) + 1) - folder : NULL;
}

static module *module_named(const char *loaded_as) {
    module *found = newest;
    while (found && strcmp(found->loaded_as, loaded_as) != 0) {
        found = found->older;
    }
    if (found || !(found = arena_take(&storage, sizeof *found))) {
        return found;
    }
    *found = (module){newest, arena_copy(&storage, loaded_as, strlen(loaded_as)),
                      keep_full_path(loaded_as), 0};
    return found->loaded_as && found->path ? newest = found : NULL;
}

void modules_locate(void *const *addresses, size_t count, location *locations) {
    extent file = {0};
    module *current = NULL;
    for (size_t i = 0; i < count; i++) {
        /* A call may be the last instruction of a file. */
        const char *inside = (const char *)addresses[i] - 1;
        if (!extent_holds(file, inside) && (file = extent_around(inside)).path) {
            lock_take(&guard);
            current = module_named(file.path);
            lock_give(&guard);
        }
        bool is_known = file.path && current;
        locations[i] = (location){is_known ? current : NULL,
                                  (uintptr_t)addresses[i] - (is_known ? file.base : 0)};
    }
}

static void drop_storage(void) {
    lock_reset(&guard);
    storage = (arena){0};
}
IN_FORKED_CHILD(drop_storage);
