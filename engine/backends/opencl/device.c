#include "backends/opencl/device.h"
#include "core/memory.h"
#include "kernel_source.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <engine/error.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* PoCL compiles a kernel anew for each group size, and once more for a grid of 65,535 items or
 * more. With one group size and a grid below that, no shape ever costs a compilation. */
enum { GROUP_SIZE = 64, MAX_GROUPS = 512 };

/* A queued command holds host memory, and not every driver holds back a caller that runs ahead. */
enum { COMMANDS_BETWEEN_WAITS = 1024 };

enum { MAX_PLATFORMS = 16 };

static const char *const kernel_names[KERNEL_COUNT] = {
    [KERNEL_MAP] = "map", [KERNEL_REDUCE] = "reduce", [KERNEL_MATMUL] = "matmul"};

typedef struct device_state {
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel kernels[KERNEL_COUNT];
    size_t commands;
} device_state;

static device_state device;

/* Guards `commands`, and a kernel's arguments from when they are set until it is queued. */
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;

static bool succeeded(cl_int status, const char *action) {
    if (status != CL_SUCCESS) {
        engine_fail("opencl: cannot %s (error %d)", action, status);
    }
    return status == CL_SUCCESS;
}

static opencl_status find_device(void) {
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    cl_int status = clGetPlatformIDs(MAX_PLATFORMS, platforms, &count);
    if (status != CL_PLATFORM_NOT_FOUND_KHR && !succeeded(status, "list the platforms")) {
        return OPENCL_FAILED;
    }
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++) {
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &device.id, NULL) == CL_SUCCESS) {
            return OPENCL_OPENED;
        }
    }
    engine_fail(count == 0 ? "no OpenCL platform is installed" : "no OpenCL platform has a device");
    return OPENCL_ABSENT;
}

static bool create_queue(void) {
    cl_int status;
    device.context = clCreateContext(NULL, 1, &device.id, NULL, NULL, &status);
    if (!succeeded(status, "create a context")) {
        return false;
    }
    device.queue = clCreateCommandQueue(device.context, device.id, 0, &status);
    return succeeded(status, "create a queue");
}

static void add_build_log_to_error(void) {
    size_t size = 0;
    clGetProgramBuildInfo(device.program, device.id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = host_allocate(size + 1, 1);
    if (log) {
        clGetProgramBuildInfo(device.program, device.id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
        engine_fail("%s: %s", engine_error(), log);
    }
    free(log);
}

static bool build_kernels(void) {
    cl_int status;
    const char *source = KERNEL_SOURCE;
    device.program = clCreateProgramWithSource(device.context, 1, &source, NULL, &status);
    if (!succeeded(status, "create a program")) {
        return false;
    }
    char options[64];
    snprintf(options, sizeof options, "-DMAX_RANK=%d -DGROUP_SIZE=%d", MAX_RANK, GROUP_SIZE);
    status = clBuildProgram(device.program, 1, &device.id, options, NULL, NULL);
    if (!succeeded(status, "build the kernels")) {
        add_build_log_to_error();
        return false;
    }
    for (size_t i = 0; i < KERNEL_COUNT && status == CL_SUCCESS; i++) {
        device.kernels[i] = clCreateKernel(device.program, kernel_names[i], &status);
    }
    return succeeded(status, "create a kernel");
}

opencl_status device_open(void) {
    opencl_status status = find_device();
    if (status == OPENCL_OPENED && !(create_queue() && build_kernels())) {
        device_close();
        return OPENCL_FAILED;
    }
    return status;
}

void device_close(void) {
    if (device.queue) {
        clFinish(device.queue);
        clReleaseCommandQueue(device.queue);
    }
    for (size_t i = 0; i < KERNEL_COUNT && device.kernels[i]; i++) {
        clReleaseKernel(device.kernels[i]);
    }
    if (device.program) {
        clReleaseProgram(device.program);
    }
    if (device.context) {
        clReleaseContext(device.context);
    }
    device = (device_state){0};
}

void *device_reserve(size_t bytes) {
    cl_int status;
    cl_mem memory = clCreateBuffer(device.context, CL_MEM_READ_WRITE, bytes, NULL, &status);
    if (status != CL_SUCCESS) {
        engine_fail("out of device memory for %zu bytes (OpenCL error %d)", bytes, status);
        return NULL;
    }
    return memory;
}

/* The driver frees the memory only once no queued command uses it. Waiting makes the room now. */
void device_give_back(void *memory) {
    clFinish(device.queue);
    clReleaseMemObject(memory);
}

bool device_write(device_address to, const float *values, size_t count) {
    cl_int status =
        clEnqueueWriteBuffer(device.queue, to.memory, CL_TRUE, to.offset * sizeof(float),
                             count * sizeof(float), values, 0, NULL, NULL);
    return succeeded(status, "write a buffer");
}

bool device_read(device_address from, float *values, size_t count) {
    cl_int status =
        clEnqueueReadBuffer(device.queue, from.memory, CL_TRUE, from.offset * sizeof(float),
                            count * sizeof(float), values, 0, NULL, NULL);
    return succeeded(status, "read a buffer");
}

static bool limit_backlog(void) {
    return ++device.commands % COMMANDS_BETWEEN_WAITS != 0 ||
           succeeded(clFinish(device.queue), "wait for the queue");
}

bool device_fill(device_address to, float value, size_t count) {
    pthread_mutex_lock(&queue_lock);
    cl_int status =
        clEnqueueFillBuffer(device.queue, to.memory, &value, sizeof value, to.offset * sizeof value,
                            count * sizeof value, 0, NULL, NULL);
    bool ok = succeeded(status, "fill a buffer") && limit_backlog();
    pthread_mutex_unlock(&queue_lock);
    return ok;
}

static bool set_argument(cl_kernel kernel, cl_uint *index, const void *value, size_t size) {
    return succeeded(clSetKernelArg(kernel, (*index)++, size, value), "set a kernel's argument");
}

static bool set_arguments(cl_kernel kernel, const kernel_call *call) {
    cl_uint index = 0;
    cl_ulong results = call->results;
    bool ok = set_argument(kernel, &index, &results, sizeof results) &&
              set_argument(kernel, &index, call->arguments, call->arguments_size);
    for (size_t i = 0; ok && i < MAX_KERNEL_BUFFERS && call->buffers[i]; i++) {
        ok = set_argument(kernel, &index, &call->buffers[i], sizeof(cl_mem));
    }
    return ok;
}

static bool enqueue(cl_kernel kernel, size_t results) {
    size_t groups = (results + GROUP_SIZE - 1) / GROUP_SIZE;
    size_t group_size = GROUP_SIZE;
    size_t grid_size = group_size * (groups < MAX_GROUPS ? groups : MAX_GROUPS);
    cl_int status = clEnqueueNDRangeKernel(device.queue, kernel, 1, NULL, &grid_size, &group_size,
                                           0, NULL, NULL);
    return succeeded(status, "launch a kernel");
}

bool device_launch(const kernel_call *call) {
    cl_kernel kernel = device.kernels[call->kernel];
    pthread_mutex_lock(&queue_lock);
    bool ok = set_arguments(kernel, call) && enqueue(kernel, call->results) && limit_backlog();
    pthread_mutex_unlock(&queue_lock);
    return ok;
}
