#include "stacks/vendored.h"

#include "base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Each with a slash and a NUL after it. One that is relative may stand anywhere in a path, since a
 * program is often built in another place than it is run. */
static text known;
static char working_folder[PATH_MAX];

static void add(const char *folder) {
    size_t length = strlen(folder);
    while (length > 0 && folder[length - 1] == '/') {
        length--;
    }
    if (length > 0) {
        text_add_bytes(&known, folder, length);
        text_add_bytes(&known, "/", 2);
    }
}

void vendored_set(const char *folders) {
    static char given[PATH_MAX], resolved[PATH_MAX];
    text_release(&known);
    for (const char *at = folders; at && *(at += strspn(at, ": "));) {
        size_t length = strcspn(at, ":"), kept = length < PATH_MAX ? length : 0;
        while (kept > 0 && at[kept - 1] == ' ') {
            kept--;
        }
        memcpy(given, at, kept);
        given[kept] = '\0';
        add(strncmp(given, "./", 2) ? given : given + 2);
        add(realpath(given, resolved) ? resolved : "");
        at += length;
    }
    if (known.length > 0 && !getcwd(working_folder, sizeof working_folder)) {
        *working_folder = '\0';
    }
}

static bool is_in(const char *path, const char *folder) {
    if (*folder == '/') {
        return !strncmp(path, folder, strlen(folder));
    }
    /* The checkout itself may lie in a folder of that name. */
    size_t length = strlen(working_folder);
    path += !strncmp(path, working_folder, length) && path[length] == '/' ? length : 0;
    for (const char *at = path; (at = strstr(at, folder)); at++) {
        if (at == path || at[-1] == '/') {
            return true;
        }
    }
    return false;
}

bool is_vendored(const char *path) {
    const char *folder = text_string(&known), *end = folder + known.length;
    for (; path && folder < end; folder += strlen(folder) + 1) {
        if (is_in(path, folder)) {
            return true;
        }
    }
    return false;
}
