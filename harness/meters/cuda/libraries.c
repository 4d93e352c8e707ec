#include "meters/cuda/libraries.h"

#include "meters/cuda/presence.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define RUNTIME_PREFIX "libcudart.so."

cuda_functions nvidia;

/* CUPTI belongs to one major release: that of the program's runtime, if it shows. */
static long wanted_release(void) {
    text path = {0};
    long release = 0;
    if (loaded_library_path(RUNTIME_PREFIX, &path) && !path.cut_short) {
        const char *slash = strrchr(text_string(&path), '/');
        release =
            strtol((slash ? slash + 1 : text_string(&path)) + strlen(RUNTIME_PREFIX), NULL, 10);
    }
    text_release(&path);
    return release > 0 ? release : CUDA_VERSION / 1000;
}

static void *open_in(const char *folder, const char *subfolder, long release) {
    text path = {0};
    text_format(&path, "%s%slibcupti.so.%ld", folder, subfolder, release);
    void *library = path.cut_short ? NULL : dlopen(text_string(&path), RTLD_NOW | RTLD_LOCAL);
    text_release(&path);
    return library;
}

static void *open_beside(const char *neighbour, long release) {
    /* As laid out by packages, by NVIDIA's installer (two ways) and by Python wheels. */
    static const char *const subfolders[] = {
        "", "../extras/CUPTI/lib64/", "../../../extras/CUPTI/lib64/", "../../cuda_cupti/lib/"};
    text path = {0}, folder = {0};
    const char *slash =
        loaded_library_path(neighbour, &path) ? strrchr(text_string(&path), '/') : NULL;
    void *library = NULL;
    if (slash) {
        text_add_bytes(&folder, text_string(&path), (size_t)(slash + 1 - text_string(&path)));
    }
    for (size_t i = 0; slash && !library && i < sizeof subfolders / sizeof *subfolders; i++) {
        library = open_in(text_string(&folder), subfolders[i], release);
    }
    text_release(&path);
    text_release(&folder);
    return library;
}

static void *open_cupti(long release) {
    /* A second copy would not know of the first one's subscriber. */
    void *library = loaded_library("libcupti.so");
    library = library ? library : open_in("", "", release);
    library = library ? library : open_beside(RUNTIME_PREFIX, release);
    library = library ? library : open_beside("libcuda.so", release);
    return library ? library : open_in(CUPTI_FOLDER, "/", release);
}

static void *look_up(void *library, const char *name, const char **missing) {
    void *function = dlsym(library, name);
    *missing = function ? *missing : name;
    return function;
}

static bool find_functions(void *driver, text *explanation) {
    long release = wanted_release();
    void *cupti = open_cupti(release);
    if (!cupti) {
        text_format(explanation,
                    "the program uses CUDA, but libcupti.so.%ld cannot be loaded. Install CUPTI, "
                    "which comes with the CUDA toolkit, and put its folder in LD_LIBRARY_PATH",
                    release);
        return false;
    }
    const char *missing = NULL;
#define FROM_DRIVER(function) nvidia.function = look_up(driver, #function, &missing);
#define FROM_CUPTI(function) nvidia.function = look_up(cupti, #function, &missing);
    DRIVER_FUNCTIONS(FROM_DRIVER)
    CUPTI_FUNCTIONS(FROM_CUPTI)
    if (missing) {
        text_format(explanation, "the CUDA libraries have no %s. Update the driver and CUPTI",
                    missing);
    }
    return !missing;
}

bool cuda_libraries_open(void *driver, text *explanation) {
    static bool opened;
    if (!opened) {
        opened = find_functions(driver, explanation);
        dlerror(); /* The program must not find our failures there. */
    }
    return opened;
}
