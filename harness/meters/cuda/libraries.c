#include "meters/cuda/libraries.h"

#include "base/loaded.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define RUNTIME_PREFIX "libcudart.so."

enum { OLDEST_RELEASE = 11 };

cuda_functions nvidia;

static void *driver;
static text offered_folders; /* each with its terminator */

/* A handle that keeps the library loaded for good, or NULL. */
static void *loaded_library(const char *prefix) {
    const char *path = loaded_library_named(prefix).path;
    return path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

bool cuda_is_in_use(void) {
    static unsigned long long loads_seen;
    unsigned long long loads = driver ? loads_seen : loader_change_count();
    if (loads != loads_seen && (driver = loaded_library("libcuda.so"))) {
        nvidia.cuDeviceGetCount = dlsym(driver, "cuDeviceGetCount");
        nvidia.cuDevicePrimaryCtxGetState = dlsym(driver, "cuDevicePrimaryCtxGetState");
        dlerror();
    }
    loads_seen = loads;
    /* Before cuInit this call fails, and starts nothing. */
    int devices = 0;
    return nvidia.cuDeviceGetCount && nvidia.cuDeviceGetCount(&devices) == NV_CUDA_SUCCESS &&
           devices > 0;
}

bool cuda_device_is_in_use(int device) {
    unsigned flags;
    int active = 0;
    return cuda_is_in_use() && nvidia.cuDevicePrimaryCtxGetState &&
           nvidia.cuDevicePrimaryCtxGetState(device, &flags, &active) == NV_CUDA_SUCCESS && active;
}

void cuda_offer_folder(const char *folder) {
    text_add_bytes(&offered_folders, folder, strlen(folder) + 1);
}

static void *open_in(const char *folder, size_t length, const char *subfolder, long release) {
    text path = {0};
    text_format(&path, "%.*s%slibcupti.so.%ld", (int)length, folder, subfolder, release);
    void *library = path.cut_short ? NULL : dlopen(text_string(&path), RTLD_NOW | RTLD_LOCAL);
    text_release(&path);
    return library;
}

static void *open_near(const char *folder, size_t length, long release) {
    /* From a folder of libraries or a toolkit's root, as laid out by packages, by NVIDIA's
     * installer and by Python wheels. */
    static const char *const subfolders[] = {"/",
                                             "/lib64/",
                                             "/extras/CUPTI/lib64/",
                                             "/../extras/CUPTI/lib64/",
                                             "/../../../extras/CUPTI/lib64/",
                                             "/../../cuda_cupti/lib/"};
    void *library = NULL;
    for (size_t i = 0; length && !library && i < sizeof subfolders / sizeof *subfolders; i++) {
        library = open_in(folder, length, subfolders[i], release);
    }
    return library;
}

static void *open_release(long release) {
    static const char *const neighbours[] = {RUNTIME_PREFIX, "libnvrtc.so", "libcublas.so",
                                             "libcuda.so"};
    void *library = open_in("", 0, "", release);
    for (size_t i = 0; !library && i < sizeof neighbours / sizeof *neighbours; i++) {
        const char *path = loaded_library_named(neighbours[i]).path;
        const char *slash = path ? strrchr(path, '/') : NULL;
        library = slash ? open_near(path, (size_t)(slash - path), release) : NULL;
    }
    const char *offered = text_string(&offered_folders);
    for (size_t at = 0; !library && at < offered_folders.length; at += strlen(offered + at) + 1) {
        library = open_near(offered + at, strlen(offered + at), release);
    }
    const char *toolkits[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), TOOLKIT_ROOT};
    for (size_t i = 0; !library && i < sizeof toolkits / sizeof *toolkits; i++) {
        library = toolkits[i] ? open_near(toolkits[i], strlen(toolkits[i]), release) : NULL;
    }
    return library;
}

/* CUPTI belongs to one major release: that of the program's runtime if it shows, and otherwise any
 * that the driver can serve. */
static void *open_cupti(text *explanation) {
    const char *runtime = loaded_library_named(RUNTIME_PREFIX).path;
    const char *slash = runtime ? strrchr(runtime, '/') : NULL;
    long shown =
        runtime ? strtol((slash ? slash + 1 : runtime) + strlen(RUNTIME_PREFIX), NULL, 10) : 0;
    int driver_version = 0;
    nvidia.cuDriverGetVersion(&driver_version);
    long newest = shown ? shown : driver_version / 1000, oldest = shown ? shown : OLDEST_RELEASE;
    /* A second copy would not know of the first one's subscriber. */
    void *library = loaded_library("libcupti");
    for (long release = newest; !library && release >= oldest; release--) {
        library = open_release(release);
    }
    if (!library) {
        text_format(
            explanation,
            "the program uses CUDA, but libcupti.so.%ld cannot be loaded. Install CUPTI (for "
            "pip, nvidia-cuda-cupti%s), or put its folder in LD_LIBRARY_PATH",
            newest, newest == 12 ? "-cu12" : "");
    }
    return library;
}

static bool look_up(void *library, const char *name, void *into, text *explanation) {
    void *function = dlsym(library, name);
    memcpy(into, &function, sizeof function);
    if (!function) {
        text_format(explanation, "the CUDA libraries have no %s. Update the driver and CUPTI",
                    name);
    }
    return function;
}

#define LOOK_UP(function, ...) &&look_up(library, #function, &nvidia.function, explanation)

static bool find_functions(text *explanation) {
    void *library = driver;
    if (!(library NV_DRIVER_FUNCTIONS(LOOK_UP))) {
        return false;
    }
    library = open_cupti(explanation);
    return library NV_CUPTI_FUNCTIONS(LOOK_UP);
}

bool cuda_libraries_open(text *explanation) {
    static bool opened;
    if (!opened) {
        opened = find_functions(explanation);
        dlerror(); /* The program must not find our failures there. */
    }
    return opened;
}
