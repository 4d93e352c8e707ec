#include "drivers/watch/program.h"

#include "base/files.h"
#include "base/loaded.h"
#include "hooks/heap/origins.h"
#include "model/options.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *executable(void) {
    static char path[PATH_MAX];
    return *path || realpath("/proc/self/exe", path) ? path : "";
}

static bool is_listed(const char *wanted, const char *list, const char *separator) {
    for (const char *at = list; *(at += strspn(at, separator)); at += strcspn(at, separator)) {
        if (strcspn(at, separator) == strlen(wanted) && starts_with(at, wanted)) {
            return true;
        }
    }
    return false;
}

static bool is_installed(const char *path) {
    char conda_mark[PATH_MAX];
    snprintf(conda_mark, sizeof conda_mark, "%.*s../conda-meta", (int)(base_name(path) - path),
             path);
    return is_system_path(path) || starts_with(path, "/usr/bin/") || starts_with(path, "/bin/") ||
           strstr(path, "/libexec/") || strstr(path, "/dist-packages/") ||
           access(conda_mark, F_OK) == 0;
}

bool program_is_python(void) {
    return program_definition("Py_IsInitialized") && starts_with(base_name(executable()), "python");
}

bool program_is_installed(void) { return is_installed(executable()); }

/* A script may have set the variable anew, and Python has yet to read it. */
static void restore_python_path(void) {
    const char *ours = variable_value(PYTHON_PATH_VARIABLE), *set = variable_value("PYTHONPATH");
    if (ours && !(set && starts_with(set, ours))) {
        text path = {0};
        text_format(&path, set ? "%s:%s" : "%s%s", ours, set ? set : "");
        setenv("PYTHONPATH", text_string(&path), 1);
        text_release(&path);
    }
}

__attribute__((constructor)) static void note_interpreter(void) {
    if (program_is_python()) {
        origins_wait_for_library();
        restore_python_path();
    }
}

static int is_passed_on(struct dl_phdr_info *file, size_t size, void *files) {
    (void)size;
    return is_listed(*file->dlpi_name ? file->dlpi_name : executable(), files, "\n");
}

bool program_is_watched(void) {
    const char *files = variable_value(STEP_FILES_VARIABLE);
    if (files) {
        return each_loaded_file(is_passed_on, (void *)files);
    }
    return !is_installed(executable()) ||
           is_listed(program_invocation_short_name, variable_value(WATCH_VARIABLE), "/");
}

void program_pass_on(const char *file) {
    /* An installed launcher may have the name by chance, and any tool may load such a library. */
    if (!is_installed(executable())) {
        text files = {0};
        text_format(&files, "%s\n%s", executable(), is_installed(file) ? "" : file);
        setenv(STEP_FILES_VARIABLE, text_string(&files), 1);
        text_release(&files);
    }
}
