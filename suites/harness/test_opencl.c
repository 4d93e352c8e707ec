/* The OpenCL meter, on a real driver. */
#include "loops.h"
#include "opencl.h"

enum { LEAKING_ITERATIONS = 48, BYTES = 4096 };

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_mem lasting;
static cl_program program;
static float host[BYTES / sizeof(float)];
static const char *source = "kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }";

static void check(cl_int error) {
    if (error != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", error);
        abort();
    }
}

static bool has_platform(void) {
    cl_platform_id platform;
    return clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS &&
           clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS;
}

static cl_mem new_buffer(void) {
    return clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, NULL);
}

static void open_device(void) {
    check(!has_platform());
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    lasting = new_buffer();
}

static void close_device(void) {
    check(clFinish(queue));
    check(clReleaseMemObject(lasting));
    check(clReleaseCommandQueue(queue));
    check(program ? clReleaseProgram(program) : CL_SUCCESS);
    check(clReleaseContext(context));
}

static void build_program(void) {
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    check(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
}

static cl_event write_async(cl_mem buffer, const cl_event *after) {
    cl_event written;
    check(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, BYTES, host, after != NULL, after,
                               &written));
    return written;
}

/* Each of these leaves one thing behind, and returns what the program could still release. */

static void *forgets_buffer(void) { return new_buffer(); }

static void *retains_once_too_often(void) {
    cl_mem buffer = new_buffer();
    check(clRetainMemObject(buffer));
    check(clRetainMemObject(buffer));
    check(clReleaseMemObject(buffer));
    check(clReleaseMemObject(buffer));
    return buffer;
}

static void *keeps_parent_by_sub_buffer(void) {
    cl_mem parent = new_buffer();
    cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){0, 16}, NULL);
    check(clReleaseMemObject(parent));
    return part;
}

static void *forgets_sub_buffer(void) {
    return clCreateSubBuffer(lasting, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 16},
                             NULL);
}

static void *forgets_image(void) {
    cl_image_desc shape = {
        .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 32, .image_height = 8};
    return clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_FLOAT}, &shape, NULL, NULL);
}

static void *forgets_svm(void) { return clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0); }
static void *forgets_event(void) { return write_async(lasting, NULL); }
static void *forgets_queue(void) { return clCreateCommandQueue(context, device, 0, NULL); }
static void *forgets_program(void) {
    return clCreateProgramWithSource(context, 1, &source, NULL, NULL);
}

static void *forgets_kernel(void) {
    cl_kernel kernel;
    check(clCreateKernelsInProgram(program, 1, &kernel, NULL));
    return kernel;
}

static void *forgets_to_unmap(void) {
    return clEnqueueMapBuffer(queue, lasting, CL_TRUE, CL_MAP_READ, 0, 16, 0, NULL, NULL, NULL);
}

static void *retains_a_queue_that_it_had_let_go(void) {
    cl_command_queue other = forgets_queue();
    cl_event marker;
    check(clEnqueueMarkerWithWaitList(other, 0, NULL, &marker));
    check(clFinish(other));
    check(clReleaseCommandQueue(other));
    check(clRetainCommandQueue(other));
    check(clReleaseEvent(marker));
    return other;
}

static void release_mapping(void *mapped) {
    check(clEnqueueUnmapMemObject(queue, lasting, mapped, 0, NULL, NULL));
}

static void release_memory(void *memory) { check(clReleaseMemObject(memory)); }
static void release_svm(void *block) { clSVMFree(context, block); }
static void release_event(void *event) { check(clReleaseEvent(event)); }
static void release_queue(void *forgotten) { check(clReleaseCommandQueue(forgotten)); }
static void release_program(void *forgotten) { check(clReleaseProgram(forgotten)); }
static void release_kernel(void *kernel) { check(clReleaseKernel(kernel)); }

static const struct leak {
    void *(*leave)(void);
    void (*release)(void *left);
    const char *unit, *kind;
    double rate;
} leaks[] = {
    {forgets_buffer, release_memory, "bytes", "buffer", BYTES},
    {retains_once_too_often, release_memory, "bytes", "buffer", BYTES},
    {keeps_parent_by_sub_buffer, release_memory, "bytes", "buffer", BYTES},
    {forgets_image, release_memory, "bytes", "image", BYTES},
    {forgets_svm, release_svm, "bytes", "SVM block", BYTES},
    {forgets_sub_buffer, release_memory, "objects", "sub-buffer", 1},
    {forgets_event, release_event, "objects", "event", 1},
    {forgets_queue, release_queue, "objects", "queue", 1},
    {retains_a_queue_that_it_had_let_go, release_queue, "objects", "queue", 1},
    {forgets_to_unmap, release_mapping, "objects", "mapping", 1},
    {forgets_program, release_program, "objects", "program", 1},
    {forgets_kernel, release_kernel, "objects", "kernel", 1}, /* last, since it compiles */
};
enum { LEAKS = sizeof leaks / sizeof *leaks };

static const struct leak *leak;
static void *left[LEAKING_ITERATIONS];

static void leaves_one(long i) { left[i] = leak->leave(); }

static void releases_it(long i) {
    (void)i;
    leak->release(leak->leave());
}

START_TEST(each_kind_is_counted_and_named) {
    leak = &leaks[_i];
    if (leak->leave == forgets_kernel) {
        build_program();
    }
    json_t *result = run_loop(leaves_one, WITH(.iterations = LEAKING_ITERATIONS));
    for (int i = 0; i < LEAKING_ITERATIONS; i++) {
        leak->release(left[i]);
    }
    json_t *finding = at(result, "findings.0");
    ck_assert_str_eq(string_at(finding, "meter"), "opencl");
    ck_assert_str_eq(string_at(finding, "unit"), leak->unit);
    ck_assert_str_eq(string_at(finding, "targets.0.target"), leak->kind);
    assert_rate(finding, leak->rate);
    ck_assert_ptr_nonnull(frame_in(at(finding, "sites.0"), "leaves_one"));
    assert_verdict(run_loop(releases_it, NULL), "clean", "flat");
}
END_TEST

static void free_on_destruction(cl_mem memory, void *block) {
    (void)memory;
    usleep(100); /* Late, as on a busy machine. */
    free(block);
}

static void free_on_completion(cl_event event, cl_int status, void *block) {
    (void)event;
    (void)status;
    free(block);
}

static void never_waits(long i) {
    for (int k = 0; k < 4; k++) {
        void *storage = calloc(1, BYTES);
        cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, BYTES, storage, NULL);
        check(clSetMemObjectDestructorCallback(buffer, free_on_destruction, storage));
        cl_event written = write_async(buffer, NULL);
        check(clSetEventCallback(written, CL_COMPLETE, free_on_completion, malloc((size_t)i + 1)));
        check(clReleaseEvent(written));
        check(clReleaseMemObject(buffer));
    }
    void *block = forgets_svm();
    check(clEnqueueSVMFree(queue, 1, &block, NULL, NULL, 0, NULL, NULL));
}

START_TEST(queued_work_and_late_callbacks_are_no_leak) {
    json_t *result = run_loop(never_waits, NULL);
    assert_verdict(result, "clean", "flat");
    ck_assert_double_eq(highest_sample(about(result, "meters", "opencl")), 0);
    ck_assert_double_eq(number_at(about(result, "meters", "heap"), "final"), 0);
}
END_TEST

static cl_event gate;

static void opens_last_iterations_gate(long i) {
    if (gate) {
        check(clSetUserEventStatus(gate, CL_COMPLETE));
        check(clFinish(queue));
        check(clReleaseEvent(gate));
    }
    gate = i >= 0 ? clCreateUserEvent(context, NULL) : NULL;
    check(gate ? clReleaseEvent(write_async(lasting, &gate)) : CL_SUCCESS);
}

START_TEST(work_that_waits_for_the_program_does_not_hang_the_loop) {
    json_t *result = run_loop(opens_last_iterations_gate, NULL);
    opens_last_iterations_gate(-1);
    assert_verdict(result, "clean", "flat");
}
END_TEST

static void queues_behind_the_gate(long i) {
    (void)i;
    check(clReleaseEvent(write_async(lasting, &gate)));
}

START_TEST(commands_that_pile_up_leak_and_other_queues_are_still_finished) {
    gate = clCreateUserEvent(context, NULL);
    json_t *finding =
        about(run_loop(queues_behind_the_gate, WITH(.iterations = 32)), "findings", "opencl");
    assert_rate(finding, 1);
    assert_contains(string_at(finding, "targets.0.target"), "waits for a user event");
    cl_command_queue blocked = queue;
    queue = forgets_queue();
    json_t *result = run_loop(never_waits, NULL);
    opens_last_iterations_gate(-1);
    check(clFinish(blocked));
    release_queue(blocked);
    ck_assert_double_eq(highest_sample(about(result, "meters", "opencl")), 0);
}
END_TEST

static void lets_go_of_an_unset_gate(long i) {
    gate = clCreateUserEvent(context, NULL);
    queues_behind_the_gate(i);
    release_event(gate);
}

START_TEST(commands_that_can_never_run_leak) {
    queue = forgets_queue();
    json_t *result = run_loop(lets_go_of_an_unset_gate, WITH(.iterations = 32));
    queue = forgets_queue(); /* The other can never be finished. */
    assert_rate(about(result, "findings", "opencl"), 1);
}
END_TEST

static void leak_on_completion(cl_event event, cl_int status, void *unused) {
    (void)event;
    (void)status;
    (void)unused;
    hoard(malloc(24));
    keep(NULL);
}

static void leaks_in_a_callback(long i) {
    (void)i;
    cl_event written = write_async(lasting, NULL);
    check(clSetEventCallback(written, CL_COMPLETE, leak_on_completion, NULL));
    check(clReleaseEvent(written));
}

START_TEST(the_programs_callbacks_are_still_measured) {
    json_t *finding =
        about(run_loop(leaks_in_a_callback, WITH(.iterations = 64)), "findings", "heap");
    assert_rate(finding, 24);
    ck_assert_ptr_nonnull(frame_in(at(finding, "sites.0"), "leak_on_completion"));
}
END_TEST

static void runs_a_new_size(long i) {
    size_t size = (size_t)i + 1;
    cl_kernel kernel = clCreateKernel(program, "twice", NULL);
    check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &lasting));
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, &size, 0, NULL, NULL));
    check(clReleaseKernel(kernel));
}

START_TEST(the_drivers_kernel_cache_is_no_leak) {
    build_program();
    assert_verdict(run_loop(runs_a_new_size, WITH(.iterations = 16)), "clean", "flat");
}
END_TEST

static void starts_opencl_late(long i) {
    if (i == 3) {
        open_device();
    }
    left[i] = i >= 3 ? new_buffer() : NULL;
}

START_TEST(opencl_may_start_inside_the_loop) {
    json_t *result = run_loop(starts_opencl_late, WITH(.iterations = LEAKING_ITERATIONS));
    for (int i = 3; i < LEAKING_ITERATIONS; i++) {
        release_memory(left[i]);
    }
    close_device();
    ck_assert_uint_eq(json_array_size(at(result, "findings")), 1);
    assert_rate(about(result, "findings", "opencl"), BYTES);
}
END_TEST

static void idles(long i) { (void)i; }

START_TEST(a_program_that_only_links_opencl_never_starts_it) {
    json_t *result = run_loop(idles, NULL);
    assert_contains(string_at(about(result, "not_measured", "opencl"), "why"), "does not use");
    ck_assert_ptr_null(about(result, "meters", "opencl"));
}
END_TEST

static void opens_at_five(long i) {
    if (i == 5) {
        open_device();
    }
}

START_TEST(without_the_layer_the_loop_is_an_error) {
    unsetenv("OPENCL_LAYERS");
    if (_i) {
        open_device();
    }
    json_t *result = run_loop(opens_at_five, NULL);
    close_device();
    assert_verdict(result, "error", "blind");
    assert_contains(string_at(result, "message"), "OPENCL_LAYERS");
}
END_TEST

int main(void) {
    Suite *suite = suite_create("opencl");
    TCase *tests = add_loop_case(suite, "objects");
    tcase_add_checked_fixture(tests, open_device, close_device);
    tcase_add_loop_test(tests, each_kind_is_counted_and_named, 0, LEAKS - 1);
    tcase_add_test(tests, queued_work_and_late_callbacks_are_no_leak);
    tcase_add_test(tests, work_that_waits_for_the_program_does_not_hang_the_loop);
    tcase_add_test(tests, commands_that_pile_up_leak_and_other_queues_are_still_finished);
    tcase_add_test(tests, the_programs_callbacks_are_still_measured);
    tests = add_loop_case(suite, "lossy");
    tcase_set_tags(tests, "unsanitized"); /* In these PoCL loses memory of its own. */
    tcase_add_checked_fixture(tests, open_device, close_device);
    tcase_add_loop_test(tests, each_kind_is_counted_and_named, LEAKS - 1, LEAKS);
    tcase_add_test(tests, commands_that_can_never_run_leak);
    tcase_add_test(tests, the_drivers_kernel_cache_is_no_leak);
    tests = add_loop_case(suite, "starting");
    tcase_add_test(tests, opencl_may_start_inside_the_loop);
    tcase_add_test(tests, a_program_that_only_links_opencl_never_starts_it);
    tcase_add_loop_test(tests, without_the_layer_the_loop_is_an_error, 0, 2);
    return suite_run_if(suite, has_platform);
}
