/* A test runner exits with 1 both for a leak and for a test that crashed, and a pipeline hides its
 * first command's end. A file in the results folder records who died, for `leakloop run` to judge.
 */
#include "hooks/waits.h"

#include "arch/imports.h"
#include "hooks/next.h"
#include "model/crash_mark.h"
#include "model/options.h"
#include "model/run_id.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static char mark_path[PATH_MAX];
static parent_kind own_kind;

/* Naming it makes the linker export it from a program that has Check linked statically. */
extern void srunner_run(void) __attribute__((weak, visibility("default")));

static parent_kind kind_of_this_program(void) {
    /* These only pass a command's status on, if that, so they expect no signal. */
    static const char *const shells[] = {"sh", "ash", "bash", "dash", "ksh", "zsh", "timeout"};
    for (size_t i = 0; i < sizeof shells / sizeof *shells; i++) {
        if (!strcmp(program_invocation_short_name, shells[i])) {
            return PARENT_SHELL;
        }
    }
    return srunner_run ? PARENT_CHECK : PARENT_OTHER;
}

static void leave_mark(mark_kind kind, pid_t process, int number) {
    if (!*mark_path || doing_own_work()) {
        return;
    }
    int saved_errno = errno;
    struct timespec now = {0};
    syscall(SYS_clock_gettime, CLOCK_REALTIME, &now);
    crash_mark mark = {(int32_t)kind, process,
                       getpid(),      (int32_t)own_kind,
                       number,        .microseconds = now.tv_sec * 1000000 + now.tv_nsec / 1000};
    /* Not libc's calls: a thread that was cancelled in them would lose the status that it has
     * taken. */
    long fd =
        syscall(SYS_openat, AT_FDCWD, mark_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (fd >= 0) {
        while (syscall(SYS_write, fd, &mark, sizeof mark) < 0 && errno == EINTR) {
        }
        syscall(SYS_close, fd);
    }
    errno = saved_errno;
}

void waits_note_joining(void) { leave_mark(MARK_JOINED, getpid(), 0); }

static void look_for_own_calls(const import *import, void *is_found) {
    *(bool *)is_found |= !strncmp(import->name, "leakloop_", strlen("leakloop_"));
}

static int look_in_program(struct dl_phdr_info *file, size_t size, void *is_found) {
    (void)size;
    imports_each(file, false, look_for_own_calls, is_found);
    return 1;
}

__attribute__((constructor)) static void watch_for_crashes(void) {
    const char *folder = variable_value(RESULTS_VARIABLE), *run = variable_value(RUN_VARIABLE);
    bool calls_leakloop = false;
    if (folder && run && run_id_is_valid(run)) {
        snprintf(mark_path, sizeof mark_path, "%s/child.%s" CRASH_SUFFIX, folder, run);
        each_loaded_file(look_in_program, &calls_leakloop);
    }
    own_kind = kind_of_this_program();
    if (calls_leakloop) {
        waits_note_joining();
    }
}

static pid_t wait_and_note(pid_t which, int *status, int options, struct rusage *usage) {
    int own_status;
    status = status ? status : &own_status;
    pid_t ended = resolved()->wait4(which, status, options, usage);
    if (ended > 0 && WIFSIGNALED(*status)) {
        leave_mark(MARK_KILLED, ended, WTERMSIG(*status));
    } else if (ended > 0 && WIFEXITED(*status) && WEXITSTATUS(*status) != 0) {
        leave_mark(MARK_FAILED, ended, WEXITSTATUS(*status));
    }
    return ended;
}

EXPORT pid_t wait4(pid_t which, int *status, int options, struct rusage *usage) {
    return wait_and_note(which, status, options, usage);
}

EXPORT pid_t wait3(int *status, int options, struct rusage *usage) {
    return wait_and_note(-1, status, options, usage);
}

EXPORT pid_t waitpid(pid_t which, int *status, int options) {
    return wait_and_note(which, status, options, NULL);
}

EXPORT pid_t wait(int *status) { return wait_and_note(-1, status, 0, NULL); }

EXPORT int waitid(idtype_t kind, id_t which, siginfo_t *ending, int options) {
    int failure = resolved()->waitid(kind, which, ending, options);
    int code = !failure && ending && ending->si_pid != 0 ? ending->si_code : 0;
    if (code == CLD_KILLED || code == CLD_DUMPED) {
        leave_mark(MARK_KILLED, ending->si_pid, ending->si_status);
    } else if (code == CLD_EXITED && ending->si_status != 0) {
        leave_mark(MARK_FAILED, ending->si_pid, ending->si_status);
    }
    return failure;
}
