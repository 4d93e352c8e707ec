#include "explain/holders/process_copy.h"

#include "base/files.h"
#include "base/limits.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_FILE = 1 << 20, NEVER_OVERCOMMIT = 2, MOST_NAPS = 40000, NAP_NANOSECONDS = 500000 };

/* In pages of its own, since the caller's stack may be shared with a child or withheld from it. */
typedef struct copy_task {
    alignas(max_align_t) char stack[256 * 1024], job[1024];
    void (*task)(void *job);
    pid_t parent;
    _Atomic bool is_done;
} copy_task;

/* From a file with lines such as "VmPin:   12 kB". 0 if it has no such line. */
static uint64_t figure_in(const char *path, const char *key) {
    text content = {0};
    const char *line =
        file_read(path, LONGEST_FILE, &content) ? strstr(text_string(&content), key) : NULL;
    uint64_t figure = line ? strtoull(line + strlen(key), NULL, 10) : 0;
    text_release(&content);
    return figure;
}

static uint64_t own_figure(const char *key) { return figure_in("/proc/thread-self/status", key); }

/* A filter may kill for a call that it forbids. One that the parent has too has allowed a fork. */
static bool has_own_sandbox(void) {
    text parent = {0};
    text_format(&parent, "/proc/%d/status", getppid());
    bool differs =
        own_figure("Seccomp:") > figure_in(text_string(&parent), "Seccomp:") ||
        own_figure("Seccomp_filters:") > figure_in(text_string(&parent), "Seccomp_filters:");
    text_release(&parent);
    return differs;
}

/* A write after the copy moves a page, which a device or a real-time thread may count on. */
static bool has_fixed_pages(void) {
    memory own;
    bool has_any = !memory_open(&own) || own_figure("VmPin:") || own_figure("VmLck:") ||
                   own_figure("HugetlbPages:");
    for (size_t i = 0; i < own.regions.count; i++) {
        has_any |= own.regions.items[i].is_device;
    }
    memory_close(&own);
    return has_any;
}

/* At worst the program writes to every page meanwhile. */
static bool has_room_for_two(void) {
    uint64_t overcommit = 0, kibibytes = own_figure("RssAnon:");
    file_read_number("/proc/sys/vm/overcommit_memory", 0, &overcommit);
    return overcommit != NEVER_OVERCOMMIT &&
           kibibytes <= figure_in("/proc/meminfo", "MemAvailable:") &&
           2 * kibibytes <= memory_of_machine_or_group() / 1024;
}

bool process_copy_is_safe(void) {
    return !has_own_sandbox() && !has_fixed_pages() && has_room_for_two();
}

/* A mapping keeps its file open, and so keeps a lock on it. */
static void unmap_shared(void) {
    memory own;
    memory_open(&own);
    for (const region *each = own.regions.items; each < own.regions.items + own.regions.count;
         each++) {
        if (each->is_shared && !span_holds(each->span, (uintptr_t)pthread_self())) {
            syscall(SYS_munmap, each->span.start, each->span.end - each->span.start);
        }
    }
    memory_close(&own);
}

static int run_copy_task(void *context) {
    copy_task *copy_task = context;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != copy_task->parent) {
        return 1;
    }
    /* Unlike 0, this also keeps a core from a program that collects them. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1});
    setpgid(0, 0); /* If it were stopped along with the group, a SIGCHLD would say so. */
    unmap_shared();
    copy_task->task(copy_task->job);
    copy_task->is_done = true;
    for (;;) {
        pause();
    }
}

bool process_copy_begin(process_copy *copy, void (*task)(void *job), const void *job, size_t size) {
    copy_task *copy_task = copy->copy_task =
        size <= sizeof copy_task->job ? pages_map(sizeof *copy_task) : NULL;
    if (!copy_task) {
        return false;
    }
    memcpy(copy_task->job, job, size);
    copy_task->task = task;
    copy_task->parent = getpid();
    /* None of the program's handlers may run in the copy. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    copy->id = clone(run_copy_task, copy_task->stack + sizeof copy_task->stack,
                     CLONE_FILES | CLONE_UNTRACED, copy_task);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return copy->id > 0;
}

bool process_copy_await(const process_copy *copy, memory *memory, void *job, size_t size) {
    bool is_done = false, is_readable = memory_open_child(memory, copy->id);
    clockid_t clock;
    is_readable &= clock_getcpuclockid(copy->id, &clock) == 0;
    /* It may have any amount to read, so only naps in which it has not run are counted. */
    struct timespec before = {0}, used = {0};
    for (int naps = 0; is_readable && !is_done && naps < MOST_NAPS; before = used) {
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
        is_readable = memory_read(memory, (uintptr_t)&copy->copy_task->is_done, &is_done, 1);
        clock_gettime(clock, &used);
        naps = used.tv_nsec == before.tv_nsec ? naps + 1 : 0;
    }
    return is_done && memory_read(memory, (uintptr_t)copy->copy_task->job, job, size);
}

void process_copy_end(process_copy *copy) {
    if (copy->id > 0) {
        kill(copy->id, SIGKILL);
        while (waitpid(copy->id, NULL, __WALL) < 0 && errno == EINTR) {
        }
    }
    pages_unmap(copy->copy_task, sizeof *copy->copy_task);
    *copy = (struct process_copy){0};
}
