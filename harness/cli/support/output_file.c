#include "cli/support/output_file.h"

#include "base/files.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"
#include "model/run_id.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

/* With its last slash, or "". */
static const char *folder_of(const char *path, arena *arena) {
    return store_format(arena, "%.*s", (int)(base_name(path) - path), path);
}

bool output_make_folders(const char *path, arena *arena) {
    const char *folder = folder_of(path, arena);
    text absolute = {0};
    bool made = !*folder || folder_create(folder, &absolute);
    text_release(&absolute);
    return made;
}

/* These name a descriptor that the caller has open, whatever it leads to. */
static bool is_descriptor(const char *path) {
    return has_prefix(path, "/dev/std") || has_prefix(path, "/dev/fd/") ||
           has_prefix(path, "/proc/self/fd/");
}

bool output_write(const char *path, const text *content, arena *arena) {
    struct stat status;
    if (is_descriptor(path) || (stat(path, &status) == 0 && !S_ISREG(status.st_mode))) {
        return file_append(path, content);
    }
    char resolved[PATH_MAX];
    const char *target = realpath(path, resolved) ? resolved : path;
    const char *draft = store_format(arena, "%s.leakloop-%016" PRIx64 DRAFT_SUFFIX,
                                     folder_of(target, arena), unique_number());
    return output_make_folders(path, arena) && file_replace_through(draft, target, content, true);
}
