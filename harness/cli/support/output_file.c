#include "cli/support/output_file.h"

#include "base/files.h"
#include "cli/support/strings.h"
#include "model/run_id.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool output_make_folders(const char *path) {
    text folder = {0}, absolute = {0};
    text_add_bytes(&folder, path, (size_t)(last_component(path) - path));
    bool made = folder.length == 0 || folder_create(text_string(&folder), &absolute);
    text_release(&folder);
    text_release(&absolute);
    return made;
}

static bool write_and_close(int fd, const text *content, bool to_disk) {
    if (fd < 0) {
        return false;
    }
    bool written = text_write(content, fd) && (!to_disk || fsync(fd) == 0);
    int cause = errno;
    if (close(fd) != 0 && written) {
        return false;
    }
    errno = cause;
    return written;
}

static bool replace(const char *path, const text *content) {
    text draft = {0};
    text_add_bytes(&draft, path, (size_t)(last_component(path) - path));
    text_format(&draft, ".leakloop-%016" PRIx64 ".part", unique_number());
    int fd = open(text_string(&draft), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    bool replaced = write_and_close(fd, content, true) && rename(text_string(&draft), path) == 0;
    int cause = errno;
    if (!replaced) {
        unlink(text_string(&draft));
    }
    text_release(&draft);
    errno = cause;
    return replaced;
}

/* These name a descriptor that the caller has open, whatever it leads to. */
static bool is_descriptor(const char *path) {
    return has_prefix(path, "/dev/std") || has_prefix(path, "/dev/fd/") ||
           has_prefix(path, "/proc/self/fd/");
}

bool output_write(const char *path, const text *content) {
    struct stat status;
    if (is_descriptor(path) || (stat(path, &status) == 0 && !S_ISREG(status.st_mode))) {
        return write_and_close(open(path, O_WRONLY | O_APPEND | O_CLOEXEC), content, false);
    }
    char target[PATH_MAX];
    return output_make_folders(path) && replace(realpath(path, target) ? target : path, content);
}
