/* The fds meter. It asks the kernel, so it sees every way of opening a descriptor, and no stack. */
#include "base/fork.h"
#include "base/limits.h"
#include "base/numbered.h"
#include "meters/meter.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Well under the system-wide limit, whatever this process is allowed. */
enum { LARGEST_CAP = 16384 };

/* Where counting means listing, a count that has stood this long is checked only where a window
 * starts. */
enum { STEADY_READINGS = 16 };

static struct {
    int folder; /* /proc/self/fd; held open, since there may soon be no descriptor to spare */
    ino_t inode;
    bool size_is_count; /* since Linux 6.2 */
    int64_t limit, at_start, last, unchanged_for;
    buffer not_the_loops, before_own_work; /* a byte for each descriptor number */
} fds = {.folder = -1};

static int64_t list(number_visitor *visit, void *context) {
    return list_numbered(fds.folder, visit, context);
}

static void mark(int fd, void *marks) {
    if (buffer_reserve(marks, (size_t)fd + 1)) {
        ((char *)((buffer *)marks)->data)[fd] = 1;
    }
}

static bool is_marked(const buffer *marks, int fd) {
    return (size_t)fd < marks->capacity && ((const char *)marks->data)[fd];
}

static bool still_ours(struct stat *status) {
    return fstat(fds.folder, status) == 0 && status->st_ino == fds.inode;
}

static bool open_folder(struct stat *status) {
    fds.folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fds.folder < 0 || fstat(fds.folder, status) != 0) {
        return false;
    }
    fds.inode = status->st_ino;
    mark(fds.folder, &fds.not_the_loops);
    return true;
}

/* Returns -1 if the descriptors cannot be counted. */
static int64_t count_now(void) {
    struct stat status;
    /* The program may have closed every descriptor, ours too. */
    if (!still_ours(&status) && !open_folder(&status)) {
        return -1;
    }
    return fds.size_is_count ? status.st_size : list(NULL, NULL);
}

static bool sees_planted_descriptor(void) {
    enum { TRIES = 100 }; /* Other threads may open and close theirs meanwhile. */
    for (int tries = 0; tries < TRIES; tries++) {
        int64_t before = count_now();
        int planted = fcntl(fds.folder, F_DUPFD_CLOEXEC, 0);
        if (planted < 0) {
            return false;
        }
        int64_t during = count_now();
        close(planted);
        if (during == before + 1) {
            return true;
        }
    }
    errno = ENOTSUP;
    return false;
}

static void fds_stop(const meter *meter) {
    (void)meter;
    struct stat status;
    if (still_ours(&status)) {
        close(fds.folder);
    }
    fds.folder = -1;
    buffer_release(&fds.not_the_loops);
}

static meter_availability fds_start(const meter *meter, meter_setup *setup) {
    struct stat status = {0};
    bool opened = open_folder(&status);
    fds.size_is_count = status.st_size > 0 && status.st_size == list(NULL, NULL);
    if (!opened || !sees_planted_descriptor()) {
        text_format(setup->explanation,
                    "it cannot count /proc/self/fd: %m. Mount /proc, or raise `ulimit -n`");
        fds_stop(meter);
        return METER_BLIND;
    }
    fds.last = fds.at_start = list(mark, &fds.not_the_loops);
    fds.unchanged_for = 0;
    fds.limit = (int64_t)smaller(soft_limit(RLIMIT_NOFILE), INT_MAX);
    setup->cap.size = (int64_t)smaller(LARGEST_CAP, (uint64_t)(fds.limit - fds.at_start) * 2 / 3);
    return METER_MEASURING;
}

static reading fds_read(const meter *meter, moment moment) {
    (void)meter;
    bool may_skip = !fds.size_is_count && fds.unchanged_for > STEADY_READINGS;
    int64_t count = may_skip && !moment.starts_window ? fds.last : count_now();
    if (count < 0) {
        return (reading){.fault =
                             "the program closed its descriptor, and there is no other to have"};
    }
    fds.unchanged_for = count == fds.last ? fds.unchanged_for + 1 : 0;
    fds.last = count;

    return (reading){.held.size = count - fds.at_start, .exhausted = count + 2 >= fds.limit};
}

static void overlook_if_new(int fd, void *context) {
    (void)context;
    if (!is_marked(&fds.before_own_work, fd)) {
        mark(fd, &fds.not_the_loops);
        fds.at_start++;
        fds.last++;
    }
}

static void fds_overlook(bool beginning) {
    if (beginning) {
        list(mark, &fds.before_own_work);
    } else {
        list(overlook_if_new, NULL);
        buffer_release(&fds.before_own_work);
    }
}

typedef struct target_visit {
    void (*each)(void *context, const char *target);
    void *context;
} target_visit;

static void visit_target(int fd, void *context) {
    const target_visit *visit = context;
    char name[16], target[PATH_MAX];
    snprintf(name, sizeof name, "%d", fd);
    ssize_t length = readlinkat(fds.folder, name, target, sizeof target - 1);
    if (length < 0 || is_marked(&fds.not_the_loops, fd)) {
        return;
    }
    target[length] = '\0';
    /* "socket:[1234]" and "socket:[1235]" are the same kind of thing. */
    char *inode = target[0] == '/' ? NULL : strstr(target, ":[");
    if (inode && inode[2] >= '0' && inode[2] <= '9') {
        *inode = '\0';
    }
    visit->each(visit->context, target);
}

static void fds_targets(void (*each)(void *context, const char *target), void *context) {
    list(visit_target, &(target_visit){each, context});
}

static void forget_the_loop(void) { fds_stop(&fds_meter); }
IN_FORKED_CHILD(forget_the_loop);

const meter fds_meter = {
    .name = "fds",
    .unit = LEAKLOOP_OBJECTS,
    .start = fds_start,
    .read = fds_read,
    .stop = fds_stop,
    .overlook = fds_overlook,
    .targets = fds_targets,
};
