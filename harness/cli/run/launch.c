#include "cli/run/launch.h"

#include "model/options.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Looks beside the command, as in the build folder, then where an install puts it. Both paths are
 * relative, so an installed tree can be moved. */
static bool find_library(char found[PATH_MAX], text *error) {
    static const char *const places[] = {".", LIBDIR_FROM_BINDIR};
    char folder[PATH_MAX];
    if (!realpath("/proc/self/exe", folder)) {
        text_format(error, "/proc/self/exe cannot be read: %m");
        return false;
    }
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        text candidate = {0};
        text_format(&candidate, "%s/%s/" LIBRARY_FILE, folder, places[i]);
        bool exists = realpath(text_string(&candidate), found) != NULL;
        text_release(&candidate);
        if (exists) {
            return true;
        }
    }
    text_add(error, LIBRARY_FILE " is not in " LIBDIR_FROM_BINDIR " from ");
    text_add_quoted(error, folder);
    text_add(error, ". Install leakloop again");
    return false;
}

static void prepend(const char *variable, const char *first) {
    const char *rest = variable_value(variable);
    text value = {0};
    text_format(&value, "%s%s%s", first, rest ? ":" : "", rest ? rest : "");
    setenv(variable, text_string(&value), 1);
    text_release(&value);
}

/* Returns whether the library's folder has such a folder. */
static bool put_on_python_path(const char *library, const char *name) {
    char folder[PATH_MAX + NAME_MAX];
    snprintf(folder, sizeof folder, "%.*s/%s", (int)(strrchr(library, '/') - library), library,
             name);
    int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        return false;
    }
    /* PYTHONPATH cannot hold a colon, so such a folder goes by our descriptor for it. */
    if (strchr(folder, ':')) {
        snprintf(folder, sizeof folder, "/proc/%d/fd/%d", getpid(), fd);
    }
    prepend("PYTHONPATH", folder);
    return true;
}

/* _launch.py sets the same for `pytest --leakloop`. */
static void prepare_python(const char *library) {
    if (!put_on_python_path(library, "leakloop-python")) {
        put_on_python_path(library, "python"); /* as in the build folder */
    }
    /* CPython's own allocator hides small objects from malloc. */
    const char *allocator = variable_value("PYTHONMALLOC");
    setenv("PYTHONMALLOC", allocator && strstr(allocator, "debug") ? "malloc_debug" : "malloc", 1);
    /* PyTorch otherwise fills a log of its last 2,000 collectives, which outlasts the horizon. */
    if (!variable_value("TORCH_NCCL_TRACE_BUFFER_SIZE")) {
        setenv("TORCH_FR_BUFFER_SIZE", "0", 0);
    }
}

bool launch_prepare(text *error) {
    char library[PATH_MAX];
    if (!find_library(library, error)) {
        return false;
    }
    prepare_python(library);
    /* LD_PRELOAD cannot hold a space or a colon, so such a library goes by our descriptor for it.
     */
    if (strpbrk(library, " :")) {
        int fd = open(library, O_RDONLY | O_CLOEXEC);
        snprintf(library, sizeof library, "/proc/%d/fd/%d", getpid(), fd);
    }
    prepend("LD_PRELOAD", library);
    /* gcc's AddressSanitizer otherwise refuses to come second. leakloop passes every call on. */
    prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
    /* UBSan otherwise reports an access out of bounds and lets the command succeed. */
    prepend("UBSAN_OPTIONS", "halt_on_error=1");
    return true;
}

static volatile sig_atomic_t child;

static void pass_on(int signal_number) {
    if (child > 0) {
        kill(child, signal_number);
    }
}

/* We outlive the command, so that its end is recorded however it comes. */
static void pass_on_signals(void) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct sigaction action = {.sa_handler = pass_on}, inherited;
        if (sigaction(signals[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN) {
            sigaction(signals[i], &action, NULL);
        }
    }
    signal(SIGCHLD, SIG_DFL); /* If it is ignored, there is no status to wait for. */
}

bool launch_and_wait(char *const *command, int *status, text *error) {
    pid_t started;
    pass_on_signals();
    int failure = posix_spawnp(&started, command[0], NULL, NULL, command, environ);
    child = failure ? 0 : started;
    while (!failure && waitpid(started, status, 0) < 0) {
        failure = errno == EINTR ? 0 : errno;
    }
    child = 0;
    if (failure) {
        text_add_quoted(error, command[0]);
        text_format(error, " cannot be run: %s", strerror(failure));
    }
    return !failure;
}
