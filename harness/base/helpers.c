#include "base/helpers.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *open_helper(const char *own_path, const char *bundled, const char *system) {
    /* Not $ORIGIN: from a folder with a space in its name, we are preloaded through /proc. */
    char path[PATH_MAX];
    char *name = own_path && realpath(own_path, path) ? strrchr(path, '/') + 1 : NULL;
    if (name) {
        snprintf(name, sizeof path - (size_t)(name - path), "%s", bundled);
    }
    return dlopen(name && access(path, F_OK) == 0 ? path : system, RTLD_NOW | RTLD_LOCAL);
}
