#include "explain/holders/others.h"

#include "base/numbered.h"
#include "base/own_work.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int64_t thread_cpu_time(pid_t id) {
    enum { ID_SHIFT = 3, OF_ONE_THREAD = 6 }; /* how the kernel numbers these clocks */
    struct timespec used;
    bool is_alive =
        clock_gettime((clockid_t)(~(unsigned)id << ID_SHIFT | OF_ONE_THREAD), &used) == 0;
    return is_alive ? used.tv_sec * 1000000000 + used.tv_nsec : -1;
}

typedef struct listing {
    others *others;
    int tasks;
    bool has_caller, has_failed;
} listing;

/* glibc registers one for every thread, at a fixed distance from its thread pointer. */
static uintptr_t robust_list_of(listing *listing, pid_t id) {
    uintptr_t head = 0;
    size_t size;
    listing->has_failed |= syscall(SYS_get_robust_list, id, &head, &size) != 0 && errno != ESRCH;
    return head;
}

/* "running", or the call's number, its arguments, the stack pointer and the instruction pointer. */
static void find_frame(int tasks, thread_view *thread) {
    enum { CALL_ARGUMENTS = 6 };
    char path[32], call[256] = "", *rest;
    snprintf(path, sizeof path, "%d/syscall", thread->id);
    int fd = openat(tasks, path, O_RDONLY | O_CLOEXEC);
    bool is_blocked = fd >= 0 && read(fd, call, sizeof call - 1) > 0 && *call != 'r';
    if (fd >= 0) {
        close(fd);
    }
    if (is_blocked && strtol(call, &rest, 10) >= 0) {
        for (size_t i = 0; i < CALL_ARGUMENTS; i++) {
            thread->registers[i] = strtoul(rest, &rest, 16);
        }
        for (size_t i = 0; i < KEPT_REGISTERS; i++) {
            thread->frame.kept[i] = UNREAD_REGISTER;
        }
        thread->frame.stack_pointer = strtoul(rest, &rest, 16);
        thread->frame.code = strtoul(rest, &rest, 16) - 1;
    }
}

static void add_thread(int id, void *context) {
    listing *listing = context;
    if (id == syscall(SYS_gettid)) {
        listing->has_caller = true;
        return;
    }
    /* The time comes first, so that any later move shows in it. */
    thread_view thread = {.id = id, .cpu_time = thread_cpu_time(id)};
    uintptr_t head = robust_list_of(listing, id);
    thread.thread_pointer =
        head ? head - robust_list_of(listing, 0) + (uintptr_t)pthread_self() : 0;
    find_frame(listing->tasks, &thread);
    listing->has_failed |= !LIST_ADD(*listing->others, thread);
}

bool others_list(others *others) {
    listing listing = {others,
                       .tasks = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (listing.tasks < 0) {
        return false;
    }
    bool is_listed = list_numbered(listing.tasks, add_thread, &listing) > 0;
    close(listing.tasks);
    /* The caller is missing where /proc belongs to another namespace. */
    return is_listed && listing.has_caller && !listing.has_failed;
}

int64_t others_catch_up(others *others) {
    int64_t total = 0;
    for (size_t i = 0; i < others->count; i++) {
        thread_view *each = &others->items[i];
        int64_t now = thread_cpu_time(each->id);
        if (now != each->cpu_time || now < 0) {
            /* There is no telling how long one ran before it ended. */
            total += now < 0 ? INT64_MAX / 2 / (int64_t)others->count : now - each->cpu_time;
            *each = (thread_view){each->id, each->thread_pointer, .cpu_time = now};
        }
    }
    return total;
}

/* Each thread's flag lies as far from its thread pointer as ours. */
bool others_are_resizing(const others *others, memory *memory) {
    uintptr_t offset = (uintptr_t)&this_thread.is_resizing - (uintptr_t)pthread_self();
    char flag = 0;
    for (size_t i = 0; i < others->count && !flag; i++) {
        memory_read(memory, others->items[i].thread_pointer + offset, &flag, sizeof flag);
    }
    return flag;
}
