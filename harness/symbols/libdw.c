#include "symbols/libdw.h"

#include "base/helpers.h"
#include "base/own_work.h"
#include "base/pages.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* For libdw itself, or for what it makes of one unit. Some of its small allocations abort if they
 * fail, so it must not come to that. */
enum { WORKING_ROOM = 4 << 20 };

static libdw functions;
const libdw *const dw = &functions;

static THREAD_LOCAL jmp_buf *way_out;

bool libdw_has_room(size_t bytes) { return pages_can_spare(WORKING_ROOM + bytes); }

bool libdw_load(const char *own_path) {
    static bool loaded;
    if (loaded || !libdw_has_room(0)) {
        return loaded;
    }
    void *library = open_helper(own_path, "libleakloop-dw.so", "libdw.so.1");
    bool is_whole = library != NULL;
#define LOOK_UP(function) is_whole = is_whole && (functions.function = dlsym(library, #function));
    LIBDW_FUNCTIONS(LOOK_UP)
    dlerror();
    return loaded = is_whole;
}

__attribute__((noreturn)) void libdw_give_up(void) { longjmp(*way_out, 1); }

static void need_room(size_t bytes) {
    if (!libdw_has_room(bytes)) {
        libdw_give_up();
    }
}

bool libdw_guard(void (*work)(void *context), void *context) {
    jmp_buf here;
    if (setjmp(here)) {
        way_out = NULL;
        return false;
    }
    way_out = &here;
    need_room(0);
    work(context);
    way_out = NULL;
    return true;
}

Dwarf *libdw_dwarf(Dwfl_Module *module, Dwarf_Addr *bias) {
    Dwarf *dwarf = dw->dwfl_module_getdwarf(module, bias);
    need_room(0); /* That may have unpacked it, or mapped another file. */
    Dwarf *shared = dwarf ? dw->dwarf_getalt(dwarf) : NULL;
    if (dwarf) {
        dw->dwarf_new_oom_handler(dwarf, libdw_give_up);
    }
    if (shared) {
        dw->dwarf_new_oom_handler(shared, libdw_give_up);
    }
    return dwarf;
}

bool libdw_next_unit(Dwarf *dwarf, Dwarf_CU **unit, Dwarf_Die *die) {
    need_room(0);
    return dwarf && dw->dwarf_get_units(dwarf, *unit, unit, NULL, NULL, die, NULL) == 0;
}

/* Local files only: libdw's standard search would ask a debuginfod server in the middle of a test.
 * Unpacking libc's takes longer than most loops, and its frames are folded away in any case. */
static int find_debug_file(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                           const char *path, const char *link, GElf_Word checksum, char **found) {
    const char *slash = path ? strrchr(path, '/') : NULL;
    if (slash && strcmp(slash, "/libc.so.6") == 0) {
        return -1;
    }
    int fd =
        dw->dwfl_build_id_find_debuginfo(module, user, name, base, path, link, checksum, found);
    if (fd >= 0 || !slash || !link) {
        return fd;
    }
    char beside[PATH_MAX];
    snprintf(beside, sizeof beside, "%.*s/%s", (int)(slash - path), path, link);
    return open(beside, O_RDONLY | O_CLOEXEC);
}

Dwfl_Module *libdw_open(const char *path, Dwfl **session) {
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debug_file};
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        return NULL;
    }
    need_room((size_t)status.st_size); /* All of it is mapped. */
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return NULL;
    }
    Dwfl *begun = dw->dwfl_begin(&callbacks);
    Dwfl_Module *module = begun ? dw->dwfl_report_elf(begun, path, path, fd, 0, true) : NULL;
    if (!module) {
        close(fd);
        dw->dwfl_end(begun);
        return NULL;
    }
    dw->dwfl_report_end(begun, NULL, NULL);
    *session = begun;
    return module;
}
