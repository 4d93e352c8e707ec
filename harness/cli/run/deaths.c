#include "cli/run/deaths.h"

#include "base/files.h"
#include "model/crash_mark.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct process {
    double pid;
    bool is_rank;
} process;

void deaths_read(deaths *deaths, const char *path) {
    enum { LARGEST_FILE = 1 << 30 };
    deaths->marks.cut_short |= !file_read(path, LARGEST_FILE, &deaths->marks);
    /* A full disk has room for the file and not for what it should say. */
    deaths->marks.cut_short |= !deaths->marks.length || deaths->marks.length % sizeof(crash_mark);
    unlink(path);
}

void deaths_add_loop(deaths *deaths, const loop_result *loop) {
    process added = {.pid = loop->pid};
    for (size_t i = 0; i < loop->label_count; i++) {
        added.is_rank |= !strcmp(loop->labels[i].key, "rank");
    }
    text_add_bytes(&deaths->processes, (const char *)&added, sizeof added);
}

static int by_pid(const void *left, const void *right) {
    return compare_numbers(((const process *)left)->pid, ((const process *)right)->pid);
}

/* Returns NULL if the process wrote no result. */
static const process *with_loops(const deaths *deaths, int32_t pid) {
    size_t count = deaths->processes.length / sizeof(process);
    return count ? bsearch(&(process){.pid = pid}, deaths->processes.storage.data, count,
                           sizeof(process), by_pid)
                 : NULL;
}

/* Once a rank has failed, a launcher such as torchrun stops the others. */
static bool has_lost_a_rank(const deaths *deaths, const crash_mark *until) {
    for (const crash_mark *each = deaths->marks.storage.data; each < until; each++) {
        const process *failed = each->parent == until->parent && !each->signal
                                    ? with_loops(deaths, each->process)
                                    : NULL;
        if (failed && failed->is_rank) {
            return true;
        }
    }
    return false;
}

static void judge(const deaths *deaths, const crash_mark *mark, death_toll *toll) {
    bool ran_loops = with_loops(deaths, mark->process),
         in_shell = mark->parent_kind == PARENT_SHELL;
    bool parent_is_a_test = with_loops(deaths, mark->parent);
    bool was_asked = mark->signal == SIGTERM || mark->signal == SIGINT || mark->signal == SIGHUP;
    /* A test stops its helpers, and a pipeline its first command once the last has read enough. */
    if ((was_asked && (parent_is_a_test || has_lost_a_rank(deaths, mark))) ||
        (mark->signal == SIGPIPE && !ran_loops && (in_shell || parent_is_a_test))) {
        return;
    }
    toll->may_be_a_test = true;
    /* A test that waits for a process judges its end, and a pool stops its workers when done. */
    bool may_be_meant =
        parent_is_a_test || mark->parent_kind == PARENT_CHECK || (was_asked && !in_shell);
    if (ran_loops && !may_be_meant) {
        toll->fatal_signal = mark->signal;
    }
}

death_toll deaths_judge(deaths *deaths) {
    if (deaths->processes.length > 0) {
        qsort(deaths->processes.storage.data, deaths->processes.length / sizeof(process),
              sizeof(process), by_pid);
    }
    death_toll toll = {.may_be_a_test = deaths->marks.cut_short};
    const crash_mark *marks = deaths->marks.storage.data;
    for (size_t i = 0; i < deaths->marks.length / sizeof *marks; i++) {
        if (marks[i].signal) {
            judge(deaths, &marks[i], &toll);
        }
    }
    return toll;
}

void deaths_release(deaths *deaths) {
    text_release(&deaths->marks);
    text_release(&deaths->processes);
}
