/* The kernel interface in terms of pool blocks and kernel launches.
 *
 * A block may be released, and reused, while commands that name it are still queued: there is one
 * queue, and it runs in order. */
#include "backends/opencl/arguments.h"
#include "backends/opencl/device.h"
#include "backends/pool.h"

#include <engine/error.h>
#include <pthread.h>

static bool is_open;
static pool blocks = {.driver = {device_reserve, device_give_back}};
static pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;

static device_address address_of(buffer *data) {
    const pool_block *block = (pool_block *)data;
    return (device_address){pool_block_memory(block), pool_block_offset(block) / sizeof(float)};
}

static buffer *opencl_allocate(size_t count) {
    if (!is_open) {
        engine_fail("opencl: the device is closed");
        return NULL;
    }
    pthread_mutex_lock(&blocks_lock);
    pool_block *block = pool_allocate(&blocks, count * sizeof(float));
    pthread_mutex_unlock(&blocks_lock);
    return (buffer *)block;
}

static void opencl_release(buffer *data, size_t count) {
    (void)count;
    pthread_mutex_lock(&blocks_lock);
    pool_release(&blocks, (pool_block *)data);
    pthread_mutex_unlock(&blocks_lock);
}

static bool opencl_upload(buffer *data, const float *values, size_t count) {
    return device_write(address_of(data), values, count);
}

static bool opencl_download(buffer *data, float *values, size_t count) {
    return device_read(address_of(data), values, count);
}

static bool opencl_fill(buffer *data, float value, size_t count) {
    return device_fill(address_of(data), value, count);
}

static void *memory_of(buffer *data) { return address_of(data).memory; }

static map_operand map_operand_of(const strided *operand, size_t rank) {
    map_operand result = {.offset = address_of(operand->data).offset + operand->offset};
    for (size_t dim = 0; dim < rank; dim++) {
        result.strides[dim] = operand->strides[dim];
    }
    return result;
}

static bool opencl_map(formula f, const tensor_shape *shape, const strided *out, const strided *a,
                       const strided *b, float k) {
    map_arguments arguments = {.rank = shape->rank,
                               .out = map_operand_of(out, shape->rank),
                               .a = map_operand_of(a, shape->rank),
                               .b = map_operand_of(b, shape->rank),
                               .formula = (int)f,
                               .k = k};
    for (size_t dim = 0; dim < shape->rank; dim++) {
        arguments.dims[dim] = shape->dims[dim];
    }
    return device_launch(
        &(kernel_call){KERNEL_MAP, shape_count(*shape), &arguments, sizeof arguments,
                       .buffers = {memory_of(out->data), memory_of(a->data), memory_of(b->data)}});
}

static size_t parts_of(size_t length) { return (length - 1) / REDUCE_FAN_IN + 1; }

static bool reduce_one_level(reduction r, reduce_layout layout, buffer *out, buffer *in,
                             float divisor) {
    reduce_arguments arguments = {.out_offset = address_of(out).offset,
                                  .in_offset = address_of(in).offset,
                                  .length = layout.length,
                                  .parts = parts_of(layout.length),
                                  .inner = layout.inner,
                                  .reduction = (int)r,
                                  .divisor = divisor};
    size_t results = layout.outer * arguments.parts * layout.inner;
    return device_launch(&(kernel_call){KERNEL_REDUCE, results, &arguments, sizeof arguments,
                                        .buffers = {memory_of(out), memory_of(in)}});
}

/* A tree spreads a long line over work items, and keeps a sum accurate on devices without double.
 */
static bool reduce_tree(reduction r, reduce_layout layout, buffer *out, buffer *in, float divisor) {
    reduce_layout next = {layout.outer, parts_of(layout.length), layout.inner};
    if (next.length == 1) {
        return reduce_one_level(r, layout, out, in, divisor);
    }
    size_t count = next.outer * next.length * next.inner;
    buffer *partials = opencl_allocate(count);
    if (!partials) {
        return false;
    }
    bool ok = reduce_one_level(r, layout, partials, in, 1);
    ok = ok && reduce_tree(r, next, out, partials, divisor);
    opencl_release(partials, count);
    return ok;
}

static bool opencl_reduce(reduction r, const reduce_layout *layout, buffer *out, buffer *in) {
    return reduce_tree(r, *layout, out, in, r == REDUCE_MEAN ? (float)layout->length : 1);
}

static matrix_operand matrix_of(buffer *data, size_t rows, size_t columns, bool transposed) {
    return (matrix_operand){.offset = address_of(data).offset,
                            .row_stride = transposed ? 1 : columns,
                            .column_stride = transposed ? rows : 1};
}

static bool opencl_matmul(const matmul_layout *layout, buffer *out, buffer *a, buffer *b) {
    matmul_arguments arguments = {
        .out_offset = address_of(out).offset,
        .a = matrix_of(a, layout->rows, layout->depth, layout->transpose_a),
        .b = matrix_of(b, layout->depth, layout->columns, layout->transpose_b),
        .depth = layout->depth,
        .columns = layout->columns};
    return device_launch(&(kernel_call){KERNEL_MATMUL, layout->rows * layout->columns, &arguments,
                                        sizeof arguments,
                                        .buffers = {memory_of(out), memory_of(a), memory_of(b)}});
}

static const backend opencl_backend = {
    .name = "opencl",
    .allocate = opencl_allocate,
    .release = opencl_release,
    .upload = opencl_upload,
    .download = opencl_download,
    .fill = opencl_fill,
    .map = opencl_map,
    .reduce = opencl_reduce,
    .matmul = opencl_matmul,
};

/* Drivers finish compiling a kernel when it is first launched. Doing that here keeps the cost, and
 * any failure, out of the first training step. */
static bool launch_each_kernel(void) {
    strided x = {.data = opencl_allocate(1)};
    strided y = {.data = opencl_allocate(1)};
    float result;
    bool ok = x.data && y.data && opencl_fill(x.data, 1, 1) &&
              opencl_map(FORMULA_COPY, &SCALAR_SHAPE, &y, &x, &x, 0) &&
              opencl_reduce(REDUCE_SUM, &(reduce_layout){1, 1, 1}, x.data, y.data) &&
              opencl_matmul(&(matmul_layout){1, 1, .columns = 1}, y.data, x.data, x.data) &&
              opencl_download(y.data, &result, 1);
    if (x.data) {
        opencl_release(x.data, 1);
    }
    if (y.data) {
        opencl_release(y.data, 1);
    }
    return ok;
}

opencl_status opencl_open(const backend **opened) {
    if (is_open) {
        engine_fail("opencl: the device is already open");
        return OPENCL_FAILED;
    }
    opencl_status status = device_open();
    if (status != OPENCL_OPENED) {
        return status;
    }
    is_open = true;
    if (!launch_each_kernel()) {
        opencl_close();
        return OPENCL_FAILED;
    }
    *opened = &opencl_backend;
    return OPENCL_OPENED;
}

bool opencl_close(void) {
    size_t abandoned = blocks.bytes_in_use;
    pool_finish(&blocks);
    device_close();
    is_open = false;
    if (abandoned > 0) {
        engine_fail("opencl: %zu bytes were still in use when the device was closed", abandoned);
    }
    return abandoned == 0;
}

static size_t read_counter(const size_t *counter) {
    pthread_mutex_lock(&blocks_lock);
    size_t value = *counter;
    pthread_mutex_unlock(&blocks_lock);
    return value;
}

size_t opencl_bytes_in_use(void) { return read_counter(&blocks.bytes_in_use); }

size_t opencl_bytes_reserved(void) { return read_counter(&blocks.bytes_reserved); }

void opencl_empty_cache(void) {
    pthread_mutex_lock(&blocks_lock);
    pool_empty_cache(&blocks);
    pthread_mutex_unlock(&blocks_lock);
}
