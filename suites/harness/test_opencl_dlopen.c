/* A program that opens the OpenCL loader itself, as most frameworks do, is measured all the same.
 * In a build without the meter it must not pass. */
#include "loops.h"
#include "opencl.h"

#include <dlfcn.h>

enum { ITERATIONS = 32 };

static const char *loader_path = "libOpenCL.so.1";
static void *loader;
static cl_device_id device;
static cl_context context;
static cl_mem buffers[ITERATIONS];

#define CALL(function) ((__typeof__(&(function)))dlsym(loader, #function))

static bool has_platform(void) {
    cl_platform_id platform;
    loader = dlopen(loader_path, RTLD_NOW | RTLD_LOCAL);
    return loader && CALL(clGetPlatformIDs)(1, &platform, NULL) == CL_SUCCESS &&
           CALL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS;
}

static void forgets_buffer(long i) {
    buffers[i] = CALL(clCreateBuffer)(context, CL_MEM_READ_WRITE, 100, NULL, NULL);
}

START_TEST(its_buffers_are_counted) {
    loader_path = _i ? getenv("TEST_NEW_OPENCL_LOADER") : loader_path;
    ck_assert(has_platform());
    if (!HAVE_OPENCL_METER) {
        assert_verdict(run_loop(forgets_buffer, NULL), "error", "blind");
        assert_contains(leakloop_message(), "built without OpenCL's headers");
        return;
    }
    context = CALL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
    json_t *finding =
        about(run_loop(forgets_buffer, WITH(.iterations = ITERATIONS)), "findings", "opencl");
    for (int i = 0; i < ITERATIONS; i++) {
        CALL(clReleaseMemObject)(buffers[i]);
    }
    CALL(clReleaseContext)(context);
    assert_rate(finding, 100);
    ck_assert_ptr_nonnull(frame_in(at(finding, "sites.0"), "forgets_buffer"));
}
END_TEST

int main(void) {
    Suite *suite = suite_create("opencl by dlopen");
    /* The second is a loader from 2026, which starts layers in another way. */
    int loaders = getenv("TEST_NEW_OPENCL_LOADER") ? 2 : 1;
    tcase_add_loop_test(add_loop_case(suite, "dlopen"), its_buffers_are_counted, 0, loaders);
    return suite_run_if(suite, has_platform);
}
