/* Everything that touches tensor data. The rest of the engine holds `buffer` handles and never
 * looks inside them, so a back end may keep its data on a device.
 *
 * Calls take effect in the order made; only `download` has to wait for them. A call that fails
 * gives its reason to engine_fail(). Counts, offsets and strides are in floats. */
#ifndef ENGINE_BACKEND_H
#define ENGINE_BACKEND_H

#include <engine/formula.h>
#include <engine/shape.h>

typedef struct buffer buffer;

/* Element (i, j, ...) lies at offset + i * strides[0] + j * strides[1] + ... */
typedef struct strided {
    buffer *data;
    size_t offset;
    size_t strides[MAX_RANK];
} strided;

/* An [outer, length, inner] array, of which the middle dimension is reduced. */
typedef struct reduce_layout {
    size_t outer, length, inner;
} reduce_layout;

/* [rows, depth] times [depth, columns]; a flag says that the operand is stored transposed. */
typedef struct matmul_layout {
    size_t rows, depth, columns;
    bool transpose_a, transpose_b;
} matmul_layout;

typedef struct backend {
    const char *name;
    buffer *(*allocate)(size_t count);
    /* `count` is the one that was allocated, so a pool need not store it. */
    void (*release)(buffer *data, size_t count);
    bool (*upload)(buffer *data, const float *values, size_t count);
    bool (*download)(buffer *data, float *values, size_t count);
    bool (*fill)(buffer *data, float value, size_t count);
    /* No two elements of `out` coincide. It is either identical to an input or apart from it. */
    bool (*map)(formula f, const tensor_shape *shape, const strided *out, const strided *a,
                const strided *b, float k);
    bool (*reduce)(reduction r, const reduce_layout *layout, buffer *out, buffer *in);
    bool (*matmul)(const matmul_layout *layout, buffer *out, buffer *a, buffer *b);
} backend;

extern const backend cpu_backend;

/* Where this thread's new tensors go; at first the CPU. The result of an op lives with its inputs,
 * and a back end must outlive its tensors. */
const backend *backend_default(void);
void backend_set_default(const backend *device);

#endif
