/* Convolution as one matrix product: the filters times every window of the input. */
#include "autograd/graph.h"
#include "core/compute.h"
#include "core/shape_rules.h"

#include <engine/ops.h>
#include <engine/temporaries.h>

typedef struct geometry {
    size_t batch, channels, length, filters, width, stride, positions;
} geometry;

static geometry geometry_of(const tensor *x, const tensor *weight, size_t stride) {
    geometry g = {.batch = x->shape.dims[0],
                  .channels = x->shape.dims[1],
                  .length = x->shape.dims[2],
                  .filters = weight->shape.dims[0],
                  .width = weight->shape.dims[2],
                  .stride = stride};
    g.positions = (g.length - g.width) / stride + 1;
    return g;
}

static matmul_layout product_layout(const geometry *g) {
    return (matmul_layout){
        .rows = g->filters, .depth = g->channels * g->width, .columns = g->batch * g->positions};
}

static tensor_shape windows_shape(const geometry *g) {
    return SHAPE(g->channels, g->width, g->batch, g->positions);
}

static view windows_of(tensor *x, const geometry *g) {
    return (view){.of = x, .strides = {g->length, 1, g->channels * g->length, g->stride}};
}

/* Converts between the product's [filters, batch, positions] and the op's order. */
static tensor *swap_leading_dims(tensor *t) {
    if (!t) {
        return NULL;
    }
    const size_t *dims = t->shape.dims;
    view swapped = {.of = t, .strides = {dims[2], dims[1] * dims[2], 1}};
    return compute_gather(SHAPE(dims[1], dims[0], dims[2]), swapped);
}

/* Windows overlap and a kernel may not write one element twice, so this adds a tap at a time. */
static tensor *sum_windows(tensor *windows, const geometry *g) {
    if (!windows) {
        return NULL;
    }
    tensor_shape one_tap = shape_with_dim(windows->shape, 1, 1);
    tensor *sum =
        tensor_full_on(tensor_device(windows), SHAPE(g->batch, g->channels, g->length), 0);
    for (size_t tap = 0; sum && tap < g->width; tap++) {
        view to = windows_of(sum, g);
        to.offset = tap;
        sum = keep_if(compute_accumulate(one_tap, to, view_from(windows, 1, tap)), sum);
    }
    return sum;
}

static tensor *conv1d_gradient(tensor *output, size_t index, tensor *grad) {
    tensor *x = input_of(output, 0);
    tensor *weight = input_of(output, 1);
    geometry g = geometry_of(x, weight, arguments_of(output).stride);
    matmul_layout layout = product_layout(&g);
    temporaries temps = {0};
    tensor *product_grad = hold(&temps, swap_leading_dims(grad));
    if (index == 0) {
        tensor *windows_grad =
            hold(&temps, compute_matmul_grad_b(layout, weight, product_grad, windows_shape(&g)));
        return release_after(&temps, sum_windows(windows_grad, &g));
    }
    tensor *windows = hold(&temps, compute_gather(windows_shape(&g), windows_of(x, &g)));
    return release_after(&temps,
                         compute_matmul_grad_a(layout, product_grad, windows, weight->shape));
}

static bool check_operands(tensor_shape x, tensor_shape weight, size_t stride) {
    if (x.rank != 3 || weight.rank != 3 || x.dims[1] != weight.dims[1] ||
        x.dims[2] < weight.dims[2]) {
        engine_fail("conv1d: filters %s do not fit the input %s", shape_format(weight).text,
                    shape_format(x).text);
        return false;
    }
    if (stride == 0) {
        engine_fail("conv1d: the stride must be at least 1");
        return false;
    }
    return true;
}

tensor *tensor_conv1d(tensor *x, tensor *weight, size_t stride) {
    if (!x || !weight || !check_operands(x->shape, weight->shape, stride)) {
        return NULL;
    }
    geometry g = geometry_of(x, weight, stride);
    temporaries temps = {0};
    tensor *windows = hold(&temps, compute_gather(windows_shape(&g), windows_of(x, &g)));
    tensor *product = hold(&temps, compute_matmul(product_layout(&g), weight, windows,
                                                  SHAPE(g.filters, g.batch, g.positions)));
    tensor *output = release_after(&temps, swap_leading_dims(product));
    return graph_record(output, conv1d_gradient, (tensor *[]){x, weight}, 2,
                        (op_arguments){.stride = stride});
}
