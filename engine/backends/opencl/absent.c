/* Takes the place of the back end in a build without OpenCL. */
#include <engine/error.h>
#include <engine/opencl.h>

opencl_status opencl_open(const backend **opened) {
    (void)opened;
    engine_fail("the engine was built without OpenCL");
    return OPENCL_ABSENT;
}

bool opencl_close(void) { return true; }

size_t opencl_bytes_in_use(void) { return 0; }

size_t opencl_bytes_reserved(void) { return 0; }

void opencl_empty_cache(void) {}
