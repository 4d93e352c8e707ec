/* The two OpenCL meters: memory in bytes, and everything else as objects. */
#include "meters/guarded.h"
#include "meters/opencl/in_flight.h"
#include "meters/opencl/objects.h"
#include "meters/opencl/presence.h"

/* Drivers slow down, or fail, long before memory runs out. */
enum { OBJECT_CAP = 1 << 20 };

#define LAYER_CURE                                                                                 \
    "its loader has not started leakloop's layer. Use a loader that has layers (ocl-icd 2.3 or "   \
    "later), and leave " LIBRARY_FILE " in OPENCL_LAYERS"

/* Goes through the loader as the program would. Without a context there is nothing to leak yet. */
static bool sees_planted_buffer(void) {
    cl_context context = (cl_context)objects_any_context();
    if (!context) {
        return true;
    }
    __typeof__(&clCreateBuffer) create = opencl_loader_function("clCreateBuffer");
    __typeof__(&clReleaseMemObject) release = opencl_loader_function("clReleaseMemObject");
    int64_t before = objects_held_here();
    cl_mem planted = create && release ? create(context, CL_MEM_READ_WRITE, 1, NULL, NULL) : NULL;
    int64_t during = objects_held_here();
    if (planted) {
        release(planted);
    }
    return during == before + 1 && objects_held_here() == before;
}

static meter_availability check_sight(const meter *meter, text *explanation) {
    if (!opencl_driver) {
        return opencl_without_layer(LAYER_CURE, explanation);
    }
    if (meter->unit == LEAKLOOP_BYTES && !sees_planted_buffer()) {
        text_add(explanation, "a buffer of one byte could not be made, or went unseen. Check the "
                              "device, and any other layer in OPENCL_LAYERS");
        return METER_BLIND;
    }
    return METER_MEASURING;
}

static bool began_before_opencl;
static int64_t device_memory;

/* Of the first device of a context. */
static int64_t ask_for_device_memory(void) {
    enum { MOST_DEVICES = 64 };
    cl_context context = (cl_context)objects_any_context();
    cl_device_id devices[MOST_DEVICES] = {NULL};
    cl_ulong size = 0;
    if (context && opencl_driver->clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices,
                                                   devices, NULL) == CL_SUCCESS) {
        opencl_driver->clGetDeviceInfo(devices[0], CL_DEVICE_GLOBAL_MEM_SIZE, sizeof size, &size,
                                       NULL);
    }
    return size ? (int64_t)size : UNKNOWN_ROOM;
}

static meter_availability opencl_start(const meter *meter, meter_setup *setup) {
    if (check_sight(meter, setup->explanation) == METER_BLIND) {
        return METER_BLIND;
    }
    began_before_opencl = !objects_any_context();
    device_memory = ask_for_device_memory();
    objects_set_loop(meter->unit, true);
    in_flight_set_loop(true);
    setup->cap.size = meter->unit == LEAKLOOP_BYTES ? setup->byte_cap : OBJECT_CAP;
    return METER_MEASURING;
}

static meter_availability opencl_confirm(const meter *meter, text *explanation) {
    return began_before_opencl ? check_sight(meter, explanation) : METER_MEASURING;
}

static reading opencl_read(const meter *meter, moment moment) {
    (void)moment;
    reading reading = opencl_driver ? objects_read(meter->unit) : (struct reading){0};
    reading.room = meter->unit == LEAKLOOP_BYTES ? device_memory : 0;
    return reading;
}

static void opencl_stop(const meter *meter) {
    in_flight_set_loop(false);
    objects_set_loop(meter->unit, false);
}

static void name_memory(void (*each)(void *context, const char *target), void *context) {
    objects_name_kinds(LEAKLOOP_BYTES, each, context);
}

static void name_objects(void (*each)(void *context, const char *target), void *context) {
    objects_name_kinds(LEAKLOOP_OBJECTS, each, context);
}

#define OPENCL_METER                                                                               \
    .name = "opencl", .start = opencl_start, .read = opencl_read, .stop = opencl_stop,             \
    .confirm = opencl_confirm, .trace = trace_holdings, .watch_peak = watch_peak_of_holdings,      \
    .handles = objects_list

const meter opencl_bytes_meter = {OPENCL_METER, .unit = LEAKLOOP_BYTES,
                                  .records = &opencl_totals[LEAKLOOP_BYTES], .targets = name_memory,
                                  .settle = in_flight_settle};
const meter opencl_objects_meter = {OPENCL_METER, .unit = LEAKLOOP_OBJECTS,
                                    .records = &opencl_totals[LEAKLOOP_OBJECTS],
                                    .targets = name_objects};
