/* The calls into OpenCL: one device, one in-order queue and the kernels of kernels.cl.
 *
 * Any thread may make them while the device is open. A failure leaves its reason in engine_error().
 */
#ifndef ENGINE_BACKENDS_OPENCL_DEVICE_H
#define ENGINE_BACKENDS_OPENCL_DEVICE_H

#include <engine/opencl.h>

/* A place in memory that device_reserve() gave. Offsets and counts are in floats. */
typedef struct device_address {
    void *memory;
    size_t offset;
} device_address;

typedef enum kernel_id { KERNEL_MAP, KERNEL_REDUCE, KERNEL_MATMUL, KERNEL_COUNT } kernel_id;

enum { MAX_KERNEL_BUFFERS = 3 };

typedef struct kernel_call {
    kernel_id kernel;
    size_t results;
    const void *arguments; /* the kernel's struct from arguments.h */
    size_t arguments_size;
    void *buffers[MAX_KERNEL_BUFFERS]; /* unused ones are NULL */
} kernel_call;

/* Keeps nothing unless it succeeds. */
opencl_status device_open(void);
void device_close(void);

void *device_reserve(size_t bytes);
void device_give_back(void *memory);

/* These two wait for the queue, and the two after them only add to it. */
bool device_write(device_address to, const float *values, size_t count);
bool device_read(device_address from, float *values, size_t count);
bool device_fill(device_address to, float value, size_t count);
bool device_launch(const kernel_call *call);

#endif
