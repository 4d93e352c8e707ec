/* Preloaded, it lets a program make MISHAP_AT changes to files. Then it kills the program halfway
 * through the next or, if MISHAP is "full", fails every write as a full disk would. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_due(void) {
    static long changes;
    const char *at = getenv("MISHAP_AT");
    return at && changes++ >= strtol(at, NULL, 10);
}

static void die_unless_disk_is_full(void) {
    const char *mishap = getenv("MISHAP");
    if (!mishap || strcmp(mishap, "full") != 0) {
        raise(SIGKILL);
    }
}

static ssize_t write_or_fail(long call, int fd, const void *bytes, size_t length, off_t offset) {
    if (fd <= STDERR_FILENO || !is_due()) {
        return syscall(call, fd, bytes, length, offset);
    }
    syscall(call, fd, bytes, length / 2, offset);
    die_unless_disk_is_full();
    errno = ENOSPC;
    return -1;
}

ssize_t write(int fd, const void *bytes, size_t length) {
    return write_or_fail(SYS_write, fd, bytes, length, 0);
}

ssize_t pwrite64(int fd, const void *bytes, size_t length, off_t offset) {
    return write_or_fail(SYS_pwrite64, fd, bytes, length, offset);
}

int rename(const char *from, const char *to) {
    if (is_due()) {
        die_unless_disk_is_full();
    }
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags) {
    if (is_due()) {
        die_unless_disk_is_full();
    }
    return (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
}

int unlink(const char *path) {
    if (is_due()) {
        die_unless_disk_is_full();
    }
    return unlinkat(AT_FDCWD, path, 0);
}

/* What a killed program wrote reaches the disk anyway, and hundreds of syncs are slow. */
int fdatasync(int fd) {
    (void)fd;
    return 0;
}
