/* The memory that the process's children share with nobody. It is only shown. A forked worker that
 * merely reads Python objects copies their pages, which its resident size does not tell. */
#include "base/files.h"
#include "base/numbered.h"
#include "meters/kernel_counts.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_LIST = 1 << 20 };

static bool has_had_any;

static void add_children_of(int thread, void *sum) {
    char path[64];
    text list = {0};
    snprintf(path, sizeof path, "/proc/self/task/%d/children", thread);
    file_read(path, LONGEST_LIST, &list);
    char *at = (char *)text_string(&list);
    for (long child; (child = strtol(at, &at, 10)) > 0;) {
        int64_t bytes;
        snprintf(path, sizeof path, "/proc/%ld/smaps_rollup", child);
        if (read_kilobytes(path, "\nPrivate_Dirty:", "\nSwapPss:", &bytes)) {
            *(int64_t *)sum += bytes;
            has_had_any = true;
        }
    }
    text_release(&list);
}

static bool has_children(void) {
    siginfo_t unused = {0};
    return syscall(SYS_waitid, P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT, NULL) == 0;
}

static reading children_read(const meter *meter, moment moment) {
    (void)meter;
    (void)moment;
    reading reading = {0};
    int threads = has_children() ? open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (threads >= 0) {
        list_numbered(threads, add_children_of, &reading.held.size);
        close(threads);
    }
    return reading;
}

static meter_availability children_start(const meter *meter, meter_setup *setup) {
    (void)meter;
    (void)setup;
    has_had_any = false;
    return METER_MEASURING;
}

static meter_availability children_confirm(const meter *meter, text *explanation) {
    (void)meter;
    text_add(explanation, "no child process was seen");
    return has_had_any ? METER_MEASURING : METER_NOT_MEASURED;
}

const meter children_meter = {.name = "children",
                              .shown_only = true,
                              .start = children_start,
                              .read = children_read,
                              .confirm = children_confirm};
