/* The back end whose tensors live on an OpenCL device, in the blocks of a caching allocator.
 *
 * A process has one, which any thread may use between opencl_open() and opencl_close(). It does not
 * survive fork(). */
#ifndef ENGINE_OPENCL_H
#define ENGINE_OPENCL_H

#include <engine/backend.h>

typedef enum opencl_status {
    OPENCL_OPENED,
    OPENCL_ABSENT, /* no platform has a device, or the engine was built without OpenCL */
    OPENCL_FAILED,
} opencl_status;

/* Takes the first device of the first platform that has one, and compiles every kernel. Sets either
 * `*opened` or engine_error(). */
opencl_status opencl_open(const backend **opened);

/* Gives everything back to the driver, and fails if a tensor was still alive. Such a tensor must
 * not be used or released afterwards. Does nothing if the device is not open. */
bool opencl_close(void);

/* What live buffers hold, after rounding. Both figures are 0 if the device is not open. */
size_t opencl_bytes_in_use(void);

/* What the allocator has taken from the driver, in use or cached. */
size_t opencl_bytes_reserved(void);

/* Gives the driver back each segment that holds no buffer. */
void opencl_empty_cache(void);

#endif
