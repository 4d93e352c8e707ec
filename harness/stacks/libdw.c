#include "stacks/libdw.h"

#include "base/loaded.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static libdw functions;

const libdw *libdw_load(void) {
    static bool loaded;
    if (loaded) {
        return &functions;
    }
    void *library = open_helper("libleakloop-dw.so", "libdw.so.1");
    loaded = library != NULL;
#define LOOK_UP(function) loaded = loaded && (functions.function = dlsym(library, #function));
    LIBDW_FUNCTIONS(LOOK_UP)
    dlerror();
    return loaded ? &functions : NULL;
}

/* Local files only: libdw's standard search would ask a debuginfod server in the middle of a test.
 * Unpacking libc's takes longer than most loops, and its frames are folded away in any case. */
static int find_debug_file(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                           const char *path, const char *link, GElf_Word checksum, char **found) {
    const char *slash = path ? strrchr(path, '/') : NULL;
    if (slash && strcmp(slash, "/libc.so.6") == 0) {
        return -1;
    }
    int fd = functions.dwfl_build_id_find_debuginfo(module, user, name, base, path, link, checksum,
                                                    found);
    if (fd >= 0 || !slash || !link) {
        return fd;
    }
    char beside[PATH_MAX];
    snprintf(beside, sizeof beside, "%.*s/%s", (int)(slash - path), path, link);
    return open(beside, O_RDONLY | O_CLOEXEC);
}

Dwfl_Module *libdw_open(const char *path, Dwfl **ending) {
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debug_file};
    const libdw *dw = libdw_load();
    int fd = dw ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0) {
        return NULL;
    }
    Dwfl *session = dw->dwfl_begin(&callbacks);
    Dwfl_Module *module = session ? dw->dwfl_report_elf(session, path, path, fd, 0, true) : NULL;
    if (!module) {
        close(fd);
        dw->dwfl_end(session);
        return NULL;
    }
    dw->dwfl_report_end(session, NULL, NULL);
    if (ending) {
        *ending = session;
    }
    return module;
}
