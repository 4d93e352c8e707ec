#include "base/limits.h"

#include "base/files.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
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

/* Gives the folder of the group that has it, too. */
static uint64_t tightest_above(const char *mount, const char *group, const char *file,
                               char folder[PATH_MAX]) {
    uint64_t tightest = UINT64_MAX;
    for (int length = (int)strcspn(group, "\n"); length >= 0; length--) {
        if (group[length] != '/' && group[length] != '\n' && group[length] != '\0') {
            continue;
        }
        char path[PATH_MAX];
        uint64_t limit;
        snprintf(path, sizeof path, "/sys/fs/cgroup/%s%.*s/%s", mount, length, group, file);
        if (file_read_number(path, 0, &limit) && limit < tightest) {
            tightest = limit;
            snprintf(folder, PATH_MAX, "%.*s", (int)(base_name(path) - path), path);
        }
    }
    return tightest;
}

/* The tightest on this process's control group or its ancestors. */
static uint64_t cgroup_limit(const char *controller, const char *version_2_file,
                             const char *version_1_file, char folder[PATH_MAX]) {
    enum { LONGEST_LIST = 64 * 1024 };
    text groups = {0};
    uint64_t limit = UINT64_MAX;
    if (file_read("/proc/self/cgroup", LONGEST_LIST, &groups)) {
        char key[64];
        snprintf(key, sizeof key, ":%s:", controller);
        const char *version_1 = strstr(text_string(&groups), key);
        const char *version_2 = strstr(text_string(&groups), "0::");
        if (version_1) {
            limit = tightest_above(controller, version_1 + strlen(key), version_1_file, folder);
        } else if (version_2) {
            limit = tightest_above("", version_2 + strlen("0::"), version_2_file, folder);
        }
    }
    text_release(&groups);
    return limit;
}

static char memory_group[PATH_MAX];

/* These two are read once, since that takes longer than a short loop does. */

uint64_t threads_of_group(void) {
    static _Atomic uint64_t limit;
    if (!limit) {
        limit = cgroup_limit("pids", "pids.max", "pids.max", (char[PATH_MAX]){0});
    }
    return limit;
}

uint64_t memory_of_machine_or_group(void) {
    static _Atomic uint64_t limit;
    if (!limit) {
        limit =
            smaller((uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize(),
                    cgroup_limit("memory", "memory.max", "memory.limit_in_bytes", memory_group));
    }
    return limit;
}

uint64_t sum_in(const text *lines, const char *const *keys) {
    uint64_t sum = 0;
    for (; *keys; keys++) {
        const char *line = strstr(text_string(lines), *keys);
        sum += line ? strtoull(line + strlen(*keys), NULL, 10) : 0;
    }
    return sum;
}

uint64_t sum_in_file(const char *path, const char *const *keys) {
    enum { LONGEST_FILE = 1 << 20 };
    text lines = {0};
    text_add(&lines, "\n");
    file_read(path, LONGEST_FILE, &lines);
    uint64_t sum = sum_in(&lines, keys);
    text_release(&lines);
    return sum;
}

uint64_t memory_resident(void) {
    uint64_t pages = 0;
    file_read_number("/proc/self/statm", 1, &pages);
    return pages * (uint64_t)getpagesize();
}

uint64_t memory_left(void) {
    uint64_t whole = memory_of_machine_or_group();
    return smaller(address_space_left(), whole - smaller(whole, memory_resident()));
}

uint64_t memory_available(void) {
    uint64_t whole = memory_of_machine_or_group();
    uint64_t of_machine = 1024 * SUM_IN_FILE("/proc/meminfo", "\nMemAvailable:", "\nSwapFree:");
    char path[PATH_MAX + sizeof "memory.stat"];
    snprintf(path, sizeof path, "%smemory.stat", memory_group);
    /* The kernel drops the page cache before it kills. Version 1 has the first two. */
    uint64_t used = *memory_group ? SUM_IN_FILE(path, "\ntotal_rss ", "\ntotal_shmem ") : 0;
    used = used || !*memory_group ? used : SUM_IN_FILE(path, "\nanon ", "\nshmem ");
    return smaller(of_machine ? of_machine : whole, whole - smaller(whole, used));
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
