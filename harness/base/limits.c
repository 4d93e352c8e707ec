#include "base/limits.h"

#include "base/files.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The rest is for the allocator's overhead, leakloop's own, and the step that passes the cap. */
enum { SHARE_OF_LIMIT = 4 };

/* However much has been leaked, a healthy loop needs room to settle in. */
enum { SMALLEST_PART = 64 };

enum { STATM_SIZE = 0, STATM_DATA = 5 };

uint64_t soft_limit(int resource) {
    uint64_t limits[2]; /* The kernel's "no limit" is UINT64_MAX too. */
    return syscall(SYS_prlimit64, 0, resource, NULL, limits) == 0 ? *limits : UINT64_MAX;
}

static uint64_t left_of(int resource, unsigned statm_field) {
    uint64_t limit = soft_limit(resource), pages;
    if (limit == UINT64_MAX || !file_read_number("/proc/self/statm", statm_field, &pages)) {
        return limit;
    }
    return limit - smaller(limit, pages * (uint64_t)getpagesize());
}

uint64_t address_space_left(void) {
    int saved_errno = errno;
    uint64_t left = smaller(left_of(RLIMIT_AS, STATM_SIZE), left_of(RLIMIT_DATA, STATM_DATA));
    errno = saved_errno;
    return left;
}

static uint64_t tightest_above(const char *mount, const char *group, const char *file) {
    uint64_t tightest = UINT64_MAX;
    for (int length = (int)strcspn(group, "\n"); length >= 0; length--) {
        if (group[length] != '/' && group[length] != '\n' && group[length] != '\0') {
            continue;
        }
        char path[PATH_MAX];
        uint64_t limit;
        snprintf(path, sizeof path, "/sys/fs/cgroup/%s%.*s/%s", mount, length, group, file);
        if (file_read_number(path, 0, &limit)) {
            tightest = smaller(tightest, limit);
        }
    }
    return tightest;
}

/* The tightest on this process's control group or its ancestors. */
static uint64_t cgroup_limit(const char *controller, const char *version_2_file,
                             const char *version_1_file) {
    enum { LONGEST_LIST = 64 * 1024 };
    text groups = {0};
    uint64_t limit = UINT64_MAX;
    if (file_read("/proc/self/cgroup", LONGEST_LIST, &groups)) {
        char key[64];
        snprintf(key, sizeof key, ":%s:", controller);
        const char *version_1 = strstr(text_string(&groups), key);
        const char *version_2 = strstr(text_string(&groups), "0::");
        if (version_1) {
            limit = tightest_above(controller, version_1 + strlen(key), version_1_file);
        } else if (version_2) {
            limit = tightest_above("", version_2 + strlen("0::"), version_2_file);
        }
    }
    text_release(&groups);
    return limit;
}

/* These two are read once, since that takes longer than a short loop does. */

uint64_t threads_of_group(void) {
    static _Atomic uint64_t limit;
    return limit = limit ? limit : cgroup_limit("pids", "pids.max", "pids.max");
}

uint64_t memory_of_machine_or_group(void) {
    static _Atomic uint64_t limit;
    return limit = limit ? limit
                         : smaller((uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize(),
                                   cgroup_limit("memory", "memory.max", "memory.limit_in_bytes"));
}

uint64_t memory_left(void) {
    uint64_t pages = 0, whole = memory_of_machine_or_group();
    file_read_number("/proc/self/statm", 1, &pages);
    return smaller(address_space_left(), whole - smaller(whole, pages * (uint64_t)getpagesize()));
}

int64_t cap_within(uint64_t limit, uint64_t leaked) {
    uint64_t whole = limit / SHARE_OF_LIMIT, least = whole / SMALLEST_PART + 1;
    return (int64_t)(leaked / 2 + least < whole ? whole - leaked / 2 : least);
}

int64_t default_byte_cap(uint64_t leaked) {
    uint64_t pages = 0;
    /* What a loop has leaked may have been freed since, as by a fixture's teardown. */
    if (leaked > 0 && file_read_number("/proc/self/statm", STATM_SIZE, &pages)) {
        leaked = smaller(leaked, pages * (uint64_t)getpagesize());
    }
    return (int64_t)smaller((uint64_t)cap_within(memory_of_machine_or_group(), leaked),
                            (uint64_t)cap_within(address_space_left(), 0));
}
