#include "drivers/watch/parent_steps.h"

#include "base/fork.h"
#include "base/limits.h"
#include "base/text.h"
#include "model/options.h"
#include "model/run_id.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* A fork server or a shell may stand between. */
enum { ANCESTORS = 3 };

/* A child that has long been idle must not stall to catch up. */
enum { MOST_AT_ONCE = 1024 };

typedef _Atomic uint64_t counter;

static struct family {
    counter *own, *parents;
    bool has_tried;
    int ancestors[ANCESTORS], parent;
    _Atomic uint64_t taken;
} family;

static void start_afresh(void) { family = (struct family){0}; }
IN_FORKED_CHILD(start_afresh);

static counter *map_counter(int pid, bool is_own) {
    text path = {0};
    if (variable_value(RESULTS_VARIABLE) && variable_value(RUN_VARIABLE)) {
        text_format(&path, "%s/steps.%s.%d" STEPS_SUFFIX, variable_value(RESULTS_VARIABLE),
                    variable_value(RUN_VARIABLE), pid);
    }
    int file = open(text_string(&path), O_CLOEXEC | (is_own ? O_RDWR | O_CREAT : O_RDONLY), 0666);
    text_release(&path);
    if (file < 0) {
        return NULL;
    }
    /* Past the end of a file, or in a hole on a full disk, an access would be a crash. */
    uint64_t count = 0;
    bool is_whole = (is_own ? write(file, &count, sizeof count)
                            : read(file, &count, sizeof count)) == sizeof count;
    void *mapped = is_whole ? mmap(NULL, sizeof count, PROT_READ | (is_own ? PROT_WRITE : 0),
                                   MAP_SHARED, file, 0)
                            : MAP_FAILED;
    close(file);
    return mapped == MAP_FAILED ? NULL : mapped;
}

void parent_steps_publish(void) {
    if (!family.has_tried) {
        family.has_tried = true;
        family.own = map_counter(getpid(), true);
    }
    if (family.own) {
        ++*family.own;
    }
}

static int parent_of(int pid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    return (int)SUM_IN_FILE(path, "\nPPid:");
}

int parent_steps_pid(void) {
    fork_notice();
    for (size_t i = 0; i < ANCESTORS && !family.parent && !family.own; i++) {
        int *pid = &family.ancestors[i];
        *pid = *pid ? *pid : i == 0 ? getppid() : parent_of(pid[-1]);
        family.parents = map_counter(*pid, false);
        family.taken = family.parents ? *family.parents : 0;
        family.parent = family.parents ? *pid : 0;
    }
    return family.parent;
}

uint64_t parent_steps_due(bool takes) {
    uint64_t count = family.parent ? *family.parents : 0;
    uint64_t taken = takes ? atomic_exchange(&family.taken, count) : atomic_load(&family.taken);
    return smaller(count - smaller(count, taken), MOST_AT_ONCE);
}
