/* AddressSanitizer exits with 1, which is also the status of a leak. A file in the results folder
 * lets `leakloop run` tell them apart, even when a test runner swallows the status. */
#include "model/options.h"
#include "model/run_id.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

extern __attribute__((weak)) void __asan_set_error_report_callback(void (*)(const char *report));

static char mark_path[PATH_MAX];

static void leave_mark(const char *report) {
    int fd = open(mark_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (fd >= 0) {
        /* An empty mark still counts, so a failed write loses only the details. */
        ssize_t written = write(fd, report, strlen(report));
        (void)written;
        close(fd);
    }
}

__attribute__((constructor)) static void watch_for_reports(void) {
    const char *folder = variable_value(RESULTS_VARIABLE), *run = variable_value(RUN_VARIABLE);
    if (__asan_set_error_report_callback && folder && run && run_id_is_valid(run)) {
        snprintf(mark_path, sizeof mark_path, "%s/asan.%s" CHECKER_SUFFIX, folder, run);
        __asan_set_error_report_callback(leave_mark);
    }
}
