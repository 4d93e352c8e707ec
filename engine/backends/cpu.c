/* The back end whose buffers are arrays on the heap. */
#include "backends/evaluate.h"

#include <cblas.h>
#include <engine/backend.h>
#include <engine/error.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static float *floats(buffer *data) { return (float *)data; }

static buffer *cpu_allocate(size_t count) {
    void *data = malloc(count * sizeof(float));
    if (!data) {
        engine_fail("out of memory for %zu floats", count);
    }
    return data;
}

static void cpu_release(buffer *data, size_t count) {
    (void)count;
    free(data);
}

static bool cpu_upload(buffer *data, const float *values, size_t count) {
    memcpy(data, values, count * sizeof *values);
    return true;
}

static bool cpu_download(buffer *data, float *values, size_t count) {
    memcpy(values, data, count * sizeof *values);
    return true;
}

static bool cpu_fill(buffer *data, float value, size_t count) {
    for (size_t i = 0; i < count; i++) {
        floats(data)[i] = value;
    }
    return true;
}

static float *element(const strided *operand, const size_t *index, size_t rank) {
    size_t position = operand->offset;
    for (size_t dim = 0; dim < rank; dim++) {
        position += index[dim] * operand->strides[dim];
    }
    return floats(operand->data) + position;
}

static void advance(size_t *index, const tensor_shape *shape) {
    for (size_t dim = shape->rank; dim-- > 0 && ++index[dim] == shape->dims[dim];) {
        index[dim] = 0;
    }
}

static bool cpu_map(formula f, const tensor_shape *shape, const strided *out, const strided *a,
                    const strided *b, float k) {
    size_t index[MAX_RANK] = {0};
    size_t rank = shape->rank;
    for (size_t left = shape_count(*shape); left > 0; left--) {
        *element(out, index, rank) =
            evaluate(f, *element(a, index, rank), *element(b, index, rank), k);
        advance(index, shape);
    }
    return true;
}

static float reduce_line(reduction r, const float *line, size_t length, size_t stride) {
    /* In float, a long sum would stop taking in small terms. */
    double result = line[0];
    for (size_t i = 1; i < length; i++) {
        result = r == REDUCE_MAX ? fmax(result, line[i * stride]) : result + line[i * stride];
    }
    return (float)(r == REDUCE_MEAN ? result / (double)length : result);
}

static bool cpu_reduce(reduction r, const reduce_layout *layout, buffer *out, buffer *in) {
    for (size_t outer = 0; outer < layout->outer; outer++) {
        const float *block = floats(in) + outer * layout->length * layout->inner;
        for (size_t inner = 0; inner < layout->inner; inner++) {
            floats(out)[outer * layout->inner + inner] =
                reduce_line(r, block + inner, layout->length, layout->inner);
        }
    }
    return true;
}

static bool cpu_matmul(const matmul_layout *layout, buffer *out, buffer *a, buffer *b) {
    if (layout->rows > INT_MAX || layout->depth > INT_MAX || layout->columns > INT_MAX) {
        engine_fail("matmul: a dimension is too large for BLAS");
        return false;
    }
    int rows = (int)layout->rows;
    int depth = (int)layout->depth;
    int columns = (int)layout->columns;
    cblas_sgemm(CblasRowMajor, layout->transpose_a ? CblasTrans : CblasNoTrans,
                layout->transpose_b ? CblasTrans : CblasNoTrans, rows, columns, depth, 1, floats(a),
                layout->transpose_a ? rows : depth, floats(b),
                layout->transpose_b ? depth : columns, 0, floats(out), columns);
    return true;
}

const backend cpu_backend = {
    .name = "cpu",
    .allocate = cpu_allocate,
    .release = cpu_release,
    .upload = cpu_upload,
    .download = cpu_download,
    .fill = cpu_fill,
    .map = cpu_map,
    .reduce = cpu_reduce,
    .matmul = cpu_matmul,
};
