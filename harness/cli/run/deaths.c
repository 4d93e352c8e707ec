#include "cli/run/deaths.h"

#include "base/files.h"
#include "base/handles.h"
#include "cli/support/store.h"

#include <signal.h>
#include <unistd.h>

typedef struct process {
    bool has_joined, ran_loops;
} process;

void deaths_read(deaths *deaths, const char *path) {
    enum { LARGEST_FILE = 1 << 30 };
    deaths->marks.cut_short |= !file_read(path, LARGEST_FILE, &deaths->marks);
    /* A full disk has room for the file and not for what it should say. */
    deaths->marks.cut_short |= !deaths->marks.length || deaths->marks.length % sizeof(crash_mark);
    unlink(path);
}

static process *process_of(handles *processes, double pid) {
    uint64_t key = pid > 0 && pid <= INT32_MAX ? (uint64_t)pid : 0;
    process *found = handles_find(processes, key);
    return found ? found : store_require(handles_add(processes, key));
}

static bool is_crash(int signal) {
    return signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGILL ||
           signal == SIGFPE || signal == SIGTRAP || signal == SIGSYS;
}

static bool is_unexpected(const crash_mark *killed, process child, process parent) {
    int signal = killed->number;
    if (killed->parent_kind == PARENT_SHELL) {
        /* A script stops its server, and a pipeline its first command. */
        return child.has_joined || child.ran_loops || is_crash(signal);
    }
    /* A test that waits for a process judges its end, and a pool stops its workers when done. */
    bool was_asked = signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
    return child.ran_loops && !parent.ran_loops && killed->parent_kind != PARENT_CHECK &&
           !was_asked;
}

death_toll deaths_judge(const deaths *deaths, const result_set *set) {
    handles processes = {.record_size = sizeof(process)};
    for (size_t i = 0; i < set->loop_count; i++) {
        process_of(&processes, set->loops[i].pid)->ran_loops = true;
    }
    death_toll toll = {.has_failed = deaths->marks.cut_short};
    const crash_mark *marks = deaths->marks.storage.data;
    for (size_t i = 0; i < deaths->marks.length / sizeof *marks; i++) {
        const crash_mark *mark = &marks[i];
        process *child = process_of(&processes, mark->process);
        if (mark->kind == MARK_JOINED) {
            child->has_joined = true;
        } else if (mark->kind == MARK_FAILED) {
            toll.has_failed |=
                mark->parent_kind == PARENT_SHELL && (child->has_joined || child->ran_loops);
        } else if (is_unexpected(mark, *child, *process_of(&processes, mark->parent))) {
            toll.signal = mark->number;
            toll.ran_loops = child->ran_loops;
        }
    }
    handles_release(&processes);
    return toll;
}

const crash_mark *deaths_find(const deaths *deaths, double pid) {
    const crash_mark *marks = deaths->marks.storage.data;
    for (size_t i = deaths->marks.length / sizeof *marks; i-- > 0;) {
        if (marks[i].kind == MARK_KILLED && marks[i].process == pid) {
            return &marks[i];
        }
    }
    return NULL;
}

void deaths_release(deaths *deaths) { text_release(&deaths->marks); }
