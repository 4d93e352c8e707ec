#include "failing_backend.h"

#include <engine/error.h>

static const backend *real;
static size_t calls_left;
static bool has_failed;

static bool allowed(void) {
    if (calls_left == 0 || --calls_left > 0) {
        return true;
    }
    has_failed = true;
    engine_fail(INJECTED_FAILURE);
    return false;
}

static buffer *allocate(size_t count) { return allowed() ? real->allocate(count) : NULL; }

static void release(buffer *data, size_t count) { real->release(data, count); }

static bool upload(buffer *data, const float *values, size_t count) {
    return allowed() && real->upload(data, values, count);
}

static bool download(buffer *data, float *values, size_t count) {
    return allowed() && real->download(data, values, count);
}

static bool fill(buffer *data, float value, size_t count) {
    return allowed() && real->fill(data, value, count);
}

static bool map(formula f, const tensor_shape *shape, const strided *out, const strided *a,
                const strided *b, float k) {
    return allowed() && real->map(f, shape, out, a, b, k);
}

static bool reduce(reduction r, const reduce_layout *layout, buffer *out, buffer *in) {
    return allowed() && real->reduce(r, layout, out, in);
}

static bool matmul(const matmul_layout *layout, buffer *out, buffer *a, buffer *b) {
    return allowed() && real->matmul(layout, out, a, b);
}

static const backend failing = {"failing", allocate, release, upload, download,
                                fill,      map,      reduce,  matmul};

void failing_backend_install(void) {
    real = backend_default();
    failing_backend_fail_call(0);
    backend_set_default(&failing);
}

void failing_backend_fail_call(size_t n) {
    calls_left = n;
    has_failed = false;
}

bool failing_backend_has_failed(void) { return has_failed; }
