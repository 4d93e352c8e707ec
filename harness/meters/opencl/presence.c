#include "meters/opencl/presence.h"

#include "base/loaded.h"
#include "hooks/threads.h"

#include <dlfcn.h>
#include <string.h>

/* Adds each file's name with its terminator. */
static int list_file(struct dl_phdr_info *file, size_t size, void *names) {
    (void)size;
    if (strchr(file->dlpi_name, '/')) {
        text_add_bytes(names, file->dlpi_name, strlen(file->dlpi_name) + 1);
    }
    return 0;
}

static extent loader_extent(void) { return loaded_library_named(OPENCL_LOADER_PREFIX); }

static void *function_from(const char *path, const char *name) {
    void *library = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *function = library ? dlsym(library, name) : NULL;
    if (library) {
        dlclose(library);
    }
    dlerror();
    return function;
}

void *opencl_loader_function(const char *name) { return function_from(loader_extent().path, name); }

/* The loader opens the drivers at the program's first call, and each must export this function. */
static bool driver_is_loaded(void) {
    extent loader = loader_extent();
    text names = {0};
    if (loader.path) {
        each_loaded_file(list_file, &names);
    }
    bool found = false;
    for (size_t at = 0; at < names.length && !found; at += strlen(text_string(&names) + at) + 1) {
        void *entry = function_from(text_string(&names) + at, "clGetExtensionFunctionAddress");
        found = entry && !extent_holds(loader, entry);
    }
    text_release(&names);
    return found;
}

meter_availability opencl_without_layer(const char *cure, text *explanation) {
    if (driver_is_loaded()) {
        text_format(explanation, "the program uses OpenCL, but %s", cure);
        return METER_BLIND;
    }
    text_add(explanation, "the program does not use OpenCL");
    return METER_NOT_MEASURED;
}
