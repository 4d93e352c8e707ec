#include "cli/run/environment.h"

#include "base/files.h"
#include "cli/support/store.h"
#include "model/exemptions.h"
#include "model/options.h"
#include "model/run_id.h"
#include "result/flagged_holders.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Looks beside the command, as in the build folder, then where an install puts it. Both paths are
 * relative, so an installed tree can be moved. */
static bool find_library(char found[PATH_MAX], arena *arena, text *error) {
    char folder[PATH_MAX];
    if (!realpath("/proc/self/exe", folder)) {
        text_format(error, "/proc/self/exe cannot be read: %m");
        return false;
    }
    *strrchr(folder, '/') = '\0';
    if (realpath(store_format(arena, "%s/" LIBRARY_FILE, folder), found) ||
        realpath(store_format(arena, "%s/%s/" LIBRARY_FILE, folder, LIBDIR_FROM_BINDIR), found)) {
        return true;
    }
    text_add(error, LIBRARY_FILE " is not in " LIBDIR_FROM_BINDIR " from ");
    text_add_quoted(error, folder);
    text_add(error, ". Install leakloop again");
    return false;
}

static void prepend(const char *variable, const char *first, arena *arena) {
    const char *rest = variable_value(variable);
    setenv(variable, rest ? store_format(arena, "%s:%s", first, rest) : first, 1);
}

/* Returns a name for `path` that has none of the separators of a list. */
static const char *without(const char *separators, const char *path, int open_flags, arena *arena) {
    return strpbrk(path, separators)
               ? store_format(arena, "/proc/%d/fd/%d", getpid(), open(path, O_PATH | open_flags))
               : path;
}

static void prepare_python(const char *library, int open_flags, bool is_watch, arena *arena) {
    static const char *const installed_or_built[] = {"leakloop-python", "python"};
    int length = (int)(strrchr(library, '/') - library);
    for (size_t i = 0; i < sizeof installed_or_built / sizeof *installed_or_built; i++) {
        const char *folder = store_format(arena, "%.*s/%s", length, library, installed_or_built[i]);
        if (access(folder, F_OK) == 0) {
            folder = without(":", folder, open_flags, arena);
            if (is_watch) {
                folder = store_format(arena, "%s/leakloop/_watch/boot:%s", folder, folder);
                setenv(PYTHON_PATH_VARIABLE, folder, 1);
            }
            prepend("PYTHONPATH", folder, arena);
            break;
        }
    }
    /* CPython's own allocator hides small objects from malloc. */
    const char *allocator = variable_value("PYTHONMALLOC");
    setenv("PYTHONMALLOC", allocator && strstr(allocator, "debug") ? "malloc_debug" : "malloc", 1);
    /* PyTorch otherwise fills a log of its last 2,000 collectives, which outlasts the horizon.
     * A real job needs that log when it hangs. */
    if (!is_watch && !variable_value("TORCH_NCCL_TRACE_BUFFER_SIZE")) {
        setenv("TORCH_FR_BUFFER_SIZE", "0", 0);
    }
}

/* The program may change folder. */
static void make_absolute(const char *variable, arena *arena) {
    const char *path = variable_value(variable);
    char here[PATH_MAX];
    if (path && *path != '/' && getcwd(here, sizeof here)) {
        setenv(variable, store_format(arena, "%s/%s", here, path), 1);
    }
}

/* A word with a space in it is a script, which may name any tool. */
static void prepare_watch(char *const *command) {
    enum { MOST_BYTES = 4096 };
    text names = {0};
    for (char *const *word = command; *word && names.length < MOST_BYTES; word++) {
        text_format(&names, "/%.*s", word > command && strchr(*word, ' ') ? 0 : NAME_MAX,
                    base_name(*word));
    }
    setenv(WATCH_VARIABLE, text_string(&names), 1);
    /* Not unset, since adding a variable later would move them all while threads read them. */
    setenv(STEP_FILES_VARIABLE, "", 1);
    text_release(&names);
}

bool environment_prepare(int open_flags, char *const *watched, arena *arena, text *error) {
    char library[PATH_MAX];
    if (!find_library(library, arena, error)) {
        return false;
    }
    prepend("LD_PRELOAD", without(" :", library, open_flags, arena), arena);
    /* gcc's AddressSanitizer otherwise refuses to come second. leakloop passes every call on. */
    prepend("ASAN_OPTIONS", "verify_asan_link_order=0", arena);
    /* UBSan otherwise reports an access out of bounds and lets the command succeed. */
    prepend("UBSAN_OPTIONS", "halt_on_error=1", arena);
    prepare_python(library, open_flags, watched != NULL, arena);
    if (watched) {
        prepare_watch(watched);
    }
    make_absolute(RESULTS_VARIABLE, arena);
    make_absolute(SUPPRESSIONS_VARIABLE, arena);
    if (!variable_value(RUN_VARIABLE)) {
        run_id id = run_id_create();
        setenv(RUN_VARIABLE, id.text, 1);
    }
    return true;
}

static void add_loop(text *list, const loop_result *loop) {
    text_add(list, loop->id.name);
    for (size_t i = 0; i < loop->label_count; i++) {
        text_format(list, "\t%s=%s", loop->labels[i].key, loop->labels[i].value);
    }
    text_add(list, loop->records_unsettled ? "\n" : "\n\t" ANY_SIGNATURE "\n");
    for (size_t i = 0; i < loop->unsettled_count; i++) {
        text_format(list, "\t%s\n", loop->unsettled[i]);
    }
}

static bool offer(text *list, const char *variable, const char *path) {
    bool is_offered = file_replace(path, list) && setenv(variable, path, 1) == 0;
    int cause = errno;
    text_release(list);
    errno = cause;
    return is_offered;
}

bool flagged_holders_offer(const result_set *baseline, const char *path) {
    text list = {0};
    bool leaks = false;
    for (size_t i = 0; i < baseline->loop_count; i++) {
        leaks |= baseline->loops[i].verdict == LEAKLOOP_LEAK;
    }
    for (size_t i = 0; leaks && i < baseline->loop_count; i++) {
        flagged_add_loop(&list, &baseline->loops[i], true);
    }
    return offer(&list, FLAGGED_VARIABLE, path);
}

bool known_leaks_offer(const result_set *baseline, const char *path) {
    text list = {0};
    for (size_t i = 0; i < baseline->loop_count; i++) {
        if (baseline->loops[i].verdict == LEAKLOOP_LEAK) {
            add_loop(&list, &baseline->loops[i]);
        }
    }
    return offer(&list, KNOWN_VARIABLE, path);
}
