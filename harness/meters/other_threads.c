#include "meters/other_threads.h"

#include "base/numbered.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The wait is measured in the thread's own CPU time, which load does not stretch. The naps only
 * bound it for a thread that is starved. */
enum { CPU_NANOSECONDS = 2000000, NAP_NANOSECONDS = 50000, MAX_NAPS = 10000 };

/* A thread that outlasts the wait this often spins or runs freely. From then on it gets only a turn
 * between one wait and the next, so that it cannot miss the whole loop. */
enum { STRIKES = 2, TURN_NANOSECONDS = 100000 };

/* One thread may wake another that has been looked at already. */
enum { MAX_PASSES = 4 };

extern __attribute__((weak)) char __libc_single_threaded;

static bool is_runnable(int tasks, pid_t thread) {
    char path[32], status[128] = "";
    snprintf(path, sizeof path, "%d/stat", thread);
    int fd = openat(tasks, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return false;
    }
    const char *name_end = read(fd, status, sizeof status - 1) > 0 ? strrchr(status, ')') : NULL;
    close(fd);
    return name_end && name_end[1] && name_end[2] == 'R';
}

static int64_t cpu_time_of(pid_t thread) {
    /* The kernel's encoding, for which libc has no call that takes a thread's number. */
    enum { THREAD_SCHEDULER_CLOCK = 6 };
    struct timespec time = {0};
    clock_gettime((clockid_t)(~(unsigned)thread << 3 | THREAD_SCHEDULER_CLOCK), &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static busy_thread *record_of(other_threads *threads, pid_t thread) {
    for (size_t i = 0; i < threads->busy_count; i++) {
        if (threads->busy[i].id == thread) {
            return &threads->busy[i];
        }
    }
    return NULL;
}

static bool rests_by(int tasks, pid_t thread, int64_t cpu_time) {
    for (int naps = 0; naps < MAX_NAPS && cpu_time_of(thread) < cpu_time; naps++) {
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
        if (!is_runnable(tasks, thread)) {
            return true;
        }
    }
    return false;
}

/* Returns whether the thread had work, and finished it. */
static bool wait_for(other_threads *threads, int tasks, pid_t thread) {
    busy_thread *known = record_of(threads, thread);
    if ((!known && threads->busy_count == MAX_BUSY_THREADS) || !is_runnable(tasks, thread)) {
        return false;
    }
    bool is_tireless = known && known->strikes >= STRIKES;
    if (rests_by(tasks, thread,
                 is_tireless ? known->cpu_time + TURN_NANOSECONDS
                             : cpu_time_of(thread) + CPU_NANOSECONDS)) {
        return true;
    }
    known = known ? known : &threads->busy[threads->busy_count++];
    *known = (busy_thread){thread, known->strikes + !is_tireless, cpu_time_of(thread)};
    return false;
}

typedef struct pass {
    other_threads *threads;
    int tasks;
    pid_t self;
    bool any_worked;
} pass;

static void visit(int thread, void *context) {
    pass *pass = context;
    pass->any_worked |= thread != pass->self && wait_for(pass->threads, pass->tasks, thread);
}

void other_threads_let_finish(other_threads *threads) {
    if (&__libc_single_threaded && __libc_single_threaded) {
        return;
    }
    int tasks = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (tasks < 0) {
        return;
    }
    pass pass = {threads, tasks, (pid_t)syscall(SYS_gettid), true};
    for (int passes = 0; passes < MAX_PASSES && pass.any_worked; passes++) {
        pass.any_worked = false;
        list_numbered(tasks, visit, &pass);
    }
    close(tasks);
}
