#include "device.h"

#include <engine/error.h>
#include <engine/opencl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, EXIT_SKIPPED = 77 };

/* Defined only in a program that has LeakSanitizer. */
__attribute__((weak)) void __lsan_do_leak_check(void);

/* PoCL's compiler leaks, and a suppression for PoCL would hide lost buffers too. So a child, which
 * skips the check at exit, fills the kernel cache, and this process has nothing to compile. */
static void compile_kernels_in_child(void) {
    pid_t child = fork();
    if (child == 0) {
        const backend *unused;
        opencl_open(&unused);
        _exit(EXIT_SUCCESS);
    }
    if (child > 0) {
        waitpid(child, NULL, 0);
    }
}

static bool device_is_required(void) {
    const char *ci = getenv("CI");
    return ci && strcmp(ci, "true") == 0;
}

static int choose_opencl(void) {
    if (__lsan_do_leak_check) {
        compile_kernels_in_child();
    }
    const backend *device;
    opencl_status status = opencl_open(&device);
    if (status == OPENCL_OPENED) {
        backend_set_default(device);
        return EXIT_SUCCESS;
    }
    if (status == OPENCL_ABSENT && !device_is_required()) {
        fprintf(stderr, "Skipped: %s.\n", engine_error());
        return EXIT_SKIPPED;
    }
    fprintf(stderr, "Failed: %s%s.\n", engine_error(),
            status == OPENCL_ABSENT ? ", and CI=true allows no skip" : "");
    return EXIT_FAILURE;
}

int choose_device(int argc, char **argv) {
    bool is_named = argc == 3 && strcmp(argv[1], "--device") == 0;
    if (argc == 1 || (is_named && strcmp(argv[2], "cpu") == 0)) {
        return EXIT_SUCCESS;
    }
    if (is_named && strcmp(argv[2], "opencl") == 0) {
        return choose_opencl();
    }
    fprintf(stderr, "Usage: %s [--device cpu|opencl]\n", argv[0]);
    return EXIT_USAGE;
}
