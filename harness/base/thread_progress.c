#include "base/thread_progress.h"

#include "base/files.h"
#include "base/lock.h"

#include <dirent.h>
#include <fcntl.h>

enum { PATIENCE_NAPS = 10000, AT_ONCE = 64 };

typedef struct thread {
    char stat_path[24];
    uint64_t first_ticks;
    bool is_seen;
} thread;

/* "12 (name) S 1 ...", where the time in user code is the eleventh field after the state. */
static bool read_state(const char *line, long length, char *state, uint64_t *ticks) {
    enum { USER_TIME_FIELD = 11 };
    const char *at = line + length;
    while (at > line && at[-1] != ')') {
        at--;
    }
    *state = at[1];
    for (int field = 0; at && field < USER_TIME_FIELD; field++) {
        at = strchr(at + 1, ' ');
    }
    return at && read_whole_number(at, ticks);
}

static bool has_moved(long folder, thread *thread) {
    static char line[512];
    long file = syscall(SYS_openat, folder, thread->stat_path, O_RDONLY | O_CLOEXEC);
    long length = file < 0 ? -1 : syscall(SYS_read, file, line, sizeof line - 2);
    bool has_ended = length < 0 && (errno == ENOENT || errno == ESRCH);
    syscall(SYS_close, file);
    if (length <= 0) {
        return has_ended;
    }
    line[length] = line[length + 1] = '\0';
    char state;
    uint64_t ticks;
    if (!read_state(line, length, &state, &ticks)) {
        return false;
    }
    thread->first_ticks = thread->is_seen ? thread->first_ticks : ticks;
    thread->is_seen = true;
    return state == 'S' || state == 'Z' || state == 'X' || ticks >= thread->first_ticks + 2;
}

static bool await_all(long folder, thread *threads, size_t count, int *naps) {
    for (; count > 0 && *naps < PATIENCE_NAPS; ++*naps) {
        for (size_t i = count; i-- > 0;) {
            if (has_moved(folder, &threads[i])) {
                threads[i] = threads[--count];
            }
        }
        nap();
    }
    return count == 0;
}

bool await_other_threads(void) {
    /* Static, since the caller's stack may be small. No entry is shorter than 24 bytes. */
    static _Alignas(struct dirent64) char entries[AT_ONCE * 24];
    static thread threads[AT_ONCE];
    long folder = syscall(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC), length;
    uint64_t self = (uint64_t)syscall(SYS_gettid), id;
    int naps = 0;
    while ((length = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0) {
        size_t count = 0;
        for (const char *at = entries; at < entries + length;) {
            const char *name = at + offsetof(struct dirent64, d_name);
            const char *end = read_whole_number(name, &id);
            if (end && id != self) {
                threads[count] = (thread){0};
                memcpy(threads[count].stat_path, name, (size_t)(end - name));
                memcpy(threads[count++].stat_path + (end - name), "/stat", sizeof "/stat");
            }
            at += *(const unsigned short *)(at + offsetof(struct dirent64, d_reclen));
        }
        if (!await_all(folder, threads, count, &naps)) {
            break;
        }
    }
    syscall(SYS_close, folder);
    return length == 0;
}
