#include "meters/cuda/presence.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

typedef struct search {
    const char *prefix;
    text *path;
} search;

static int match_name(struct dl_phdr_info *file, size_t size, void *context) {
    (void)size;
    const search *search = context;
    const char *slash = strrchr(file->dlpi_name, '/');
    if (strncmp(slash ? slash + 1 : file->dlpi_name, search->prefix, strlen(search->prefix)) != 0) {
        return 0;
    }
    text_add(search->path, file->dlpi_name);
    return 1;
}

bool loaded_library_path(const char *prefix, text *path) {
    return dl_iterate_phdr(match_name, &(search){prefix, path}) != 0;
}

void *loaded_library(const char *prefix) {
    text path = {0};
    void *library = loaded_library_path(prefix, &path)
                        ? dlopen(text_string(&path), RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    text_release(&path);
    return library;
}

static int read_load_count(struct dl_phdr_info *file, size_t size, void *count) {
    (void)size;
    *(unsigned long long *)count = file->dlpi_adds;
    return 1;
}

static bool has_loaded_more(void) {
    static unsigned long long seen;
    unsigned long long before = seen;
    dl_iterate_phdr(read_load_count, &seen);
    return seen != before;
}

void *cuda_driver_in_use(void) {
    static void *driver;
    static int (*count_devices)(int *count);
    if (!driver && has_loaded_more() && (driver = loaded_library("libcuda.so"))) {
        count_devices = dlsym(driver, "cuDeviceGetCount");
        dlerror();
    }
    /* Before cuInit this call fails, and starts nothing. */
    int devices = 0;
    return count_devices && count_devices(&devices) == 0 && devices > 0 ? driver : NULL;
}
