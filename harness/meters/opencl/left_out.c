/* The OpenCL meter of a build without OpenCL's headers: it can only say that it is blind. */
#include "meters/opencl/presence.h"

static meter_availability confirm(const meter *meter, text *explanation) {
    (void)meter;
    return opencl_without_layer(
        "leakloop was built without OpenCL's headers. Install them (Debian: "
        "opencl-c-headers) and build it again",
        explanation);
}

/* The program may first use OpenCL in the middle of the loop. */
static meter_availability start(const meter *meter, meter_setup *setup) {
    return confirm(meter, setup->explanation) == METER_BLIND ? METER_BLIND : METER_MEASURING;
}

static reading read_nothing(const meter *meter, moment moment) {
    (void)meter;
    (void)moment;
    return (reading){0};
}

#define OPENCL_METER(counted_in)                                                                   \
    {                                                                                              \
        .name = "opencl", .unit = (counted_in), .start = start, .read = read_nothing,              \
        .confirm = confirm                                                                         \
    }

const meter opencl_bytes_meter = OPENCL_METER(LEAKLOOP_BYTES);
const meter opencl_objects_meter = OPENCL_METER(LEAKLOOP_OBJECTS);
