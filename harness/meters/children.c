#include "meters/children.h"

#include "base/files.h"
#include "base/limits.h"
#include "base/numbered.h"
#include "meters/meter.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_LIST = 1 << 20, MOST_CHILDREN = 256 };

/* Any worker copies some of the interpreter's pages, and so does a watch of it. */
enum { FEWEST_COPIED = 8 << 20, LEAST_PART_OF_PARENT = 16 };

typedef struct child {
    long pid;
    int64_t copied, faulted; /* when it was first seen */
} child;

static struct {
    child first_seen[MOST_CHILDREN];
    bool has_had_any;
    int64_t copied, most_copied;
} children;

/* Copying leaves its anonymous memory as it is, where allocating raises that. The parent's writes
 * make the child's pages private too, but cause it no faults. */
static void add_copies(long pid, int64_t copied) {
    enum { FAULTS_AFTER_NAME = 8 };
    char path[64];
    text status = {0};
    snprintf(path, sizeof path, "/proc/%ld/stat", pid);
    file_read(path, LONGEST_LIST, &status);
    const char *at = strrchr(text_string(&status), ')');
    for (int i = 0; at && i < FAULTS_AFTER_NAME; i++) {
        at = strchr(at + 1, ' ');
    }
    child now = {pid, copied, at ? strtoll(at, NULL, 10) * getpagesize() : 0};
    text_release(&status);
    child *first = &children.first_seen[pid % MOST_CHILDREN];
    *first = first->pid == pid ? *first : now;
    int64_t gain = now.copied - first->copied, faulted = now.faulted - first->faulted;
    gain = gain < faulted ? gain : faulted;
    bool counts =
        gain >= FEWEST_COPIED && (uint64_t)gain >= memory_resident() / LEAST_PART_OF_PARENT;
    children.copied += counts ? gain : 0;
}

static void add_children_of(int thread, void *sum) {
    char path[64];
    text list = {0};
    snprintf(path, sizeof path, "/proc/self/task/%d/children", thread);
    file_read(path, LONGEST_LIST, &list);
    char *at = (char *)text_string(&list);
    for (long child; (child = strtol(at, &at, 10)) > 0;) {
        snprintf(path, sizeof path, "/proc/%ld/smaps_rollup", child);
        text rollup = {0};
        file_read(path, LONGEST_LIST, &rollup);
        int64_t own = 1024 * (int64_t)SUM_IN(&rollup, "\nPrivate_Dirty:", "\nSwapPss:");
        if (own > 0) {
            *(int64_t *)sum += own;
            children.has_had_any = true;
            add_copies(child, own - 1024 * (int64_t)SUM_IN(&rollup, "\nAnonymous:", "\nSwap:"));
        }
        text_release(&rollup);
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
        children.copied = 0;
        list_numbered(threads, add_children_of, &reading.held.size);
        children.most_copied =
            children.copied > children.most_copied ? children.copied : children.most_copied;
        close(threads);
    }
    return reading;
}

static meter_availability children_start(const meter *meter, meter_setup *setup) {
    (void)meter;
    (void)setup;
    memset(&children, 0, sizeof children);
    return METER_MEASURING;
}

static meter_availability children_confirm(const meter *meter, text *explanation) {
    (void)meter;
    text_add(explanation, "no child process was seen");
    return children.has_had_any ? METER_MEASURING : METER_NOT_MEASURED;
}

int64_t children_copied(void) { return children.most_copied; }

const meter children_meter = {.name = "children",
                              .shown_only = true,
                              .start = children_start,
                              .read = children_read,
                              .confirm = children_confirm};
