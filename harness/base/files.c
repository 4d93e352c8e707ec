#include "base/files.h"

#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool close_with(int fd, bool succeeded) {
    int cause = errno;
    if (close(fd) != 0 && succeeded) {
        return false;
    }
    errno = cause;
    return succeeded;
}

bool file_read(const char *path, size_t limit, text *content) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return false;
    }
    for (;;) {
        char chunk[4096];
        ssize_t length = read(fd, chunk, sizeof chunk);
        if (length == 0 || (length < 0 && errno != EINTR)) {
            return close_with(fd, length == 0);
        }
        text_add_bytes(content, chunk, length > 0 ? (size_t)length : 0);
        if (content->cut_short || content->length > limit) {
            errno = content->cut_short ? ENOMEM : EFBIG;
            return close_with(fd, false);
        }
    }
}

const char *read_whole_number(const char *at, uint64_t *number) {
    while (*at == ' ' || *at == '\t') {
        at++;
    }
    const char *start = at;
    for (*number = 0; *at >= '0' && *at <= '9'; at++) {
        *number = *number * 10 + (uint64_t)(*at - '0');
    }
    return at > start ? at : NULL;
}

bool file_read_number(const char *path, unsigned index, uint64_t *number) {
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return false;
    }
    char line[256] = "";
    syscall(SYS_read, fd, line, sizeof line - 1);
    syscall(SYS_close, fd);
    const char *at = line;
    for (unsigned field = 0; field <= index; field++) {
        if (!(at = read_whole_number(at, number))) {
            errno = EINVAL;
            return false;
        }
    }
    return true;
}

uint64_t file_version(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) {
        return 0;
    }
    return hash_add(hash_add(hash_add(0, status.st_ino), status.st_mtim.tv_sec),
                    status.st_mtim.tv_nsec);
}

bool file_append(const char *path, const text *content) {
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    return fd >= 0 && close_with(fd, text_write(content, fd));
}

bool file_replace_through(const char *draft, const char *path, const text *content, bool to_disk) {
    int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (fd < 0) {
        return false;
    }
    bool written = close_with(fd, text_write(content, fd) && (!to_disk || fsync(fd) == 0));
    /* ext4 writes a file to the disk at once when it is renamed over another. */
    if (written && !to_disk && renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_EXCHANGE) == 0) {
        return unlink(draft) == 0;
    }
    if (written && rename(draft, path) == 0) {
        return true;
    }
    int cause = errno;
    unlink(draft);
    errno = cause;
    return false;
}

bool file_replace(const char *path, const text *content) {
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s" DRAFT_SUFFIX, path) >= (int)sizeof draft) {
        errno = ENAMETOOLONG;
        return false;
    }
    return file_replace_through(draft, path, content, false);
}

bool file_replace_or_leave_empty(const char *path, const text *content) {
    if (file_replace(path, content)) {
        return true;
    }
    int cause = errno, fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    errno = cause;
    return fd >= 0 && close_with(fd, false);
}

bool folder_create(const char *path, text *absolute) {
    char scratch[PATH_MAX];
    size_t length = strlen(path);
    if (length >= sizeof scratch) {
        errno = ENAMETOOLONG;
        return false;
    }
    for (size_t end = 1; end <= length; end++) {
        if (path[end] != '/' && path[end] != '\0') {
            continue;
        }
        memcpy(scratch, path, end);
        scratch[end] = '\0';
        if (mkdir(scratch, 0777) != 0 && errno != EEXIST) {
            return false;
        }
    }
    struct stat status;
    if (!realpath(path, scratch) || stat(scratch, &status) != 0) {
        return false;
    }
    if (!S_ISDIR(status.st_mode)) {
        errno = ENOTDIR;
        return false;
    }
    text_add(absolute, scratch);
    return true;
}

bool is_system_path(const char *path) {
    static const char *const folders[] = {"/usr/include/", "/usr/lib", "/lib/", "/lib64/"};
    for (size_t i = 0; path && i < sizeof folders / sizeof *folders; i++) {
        if (!strncmp(path, folders[i], strlen(folders[i]))) {
            return true;
        }
    }
    /* A conda environment has a compiler's runtime of its own, with debug information. Some
     * programs bring a glibc. */
    static const char *const parts[] = {"/include/c++/", "/site-packages/", "/libgcc_s.so",
                                        "/libstdc++.so", "/libgomp.so",     "/libc.so.6"};
    for (size_t i = 0; path && i < sizeof parts / sizeof *parts; i++) {
        if (strstr(path, parts[i])) {
            return true;
        }
    }
    return false;
}
