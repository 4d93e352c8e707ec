#include "core/compute.h"
#include "core/shape_rules.h"

#include <engine/temporaries.h>
#include <string.h>

view view_broadcast(tensor *t, tensor_shape shape) {
    view result = {.of = t};
    size_t stride = 1;
    for (size_t back = 1; t && back <= t->shape.rank; back++) {
        size_t length = t->shape.dims[t->shape.rank - back];
        result.strides[shape.rank - back] = length == 1 ? 0 : stride;
        stride *= length;
    }
    return result;
}

view view_whole(tensor *t) { return view_broadcast(t, t ? t->shape : SCALAR_SHAPE); }

view view_from(tensor *t, size_t dim, size_t start) {
    view result = view_whole(t);
    result.offset = start * result.strides[dim];
    return result;
}

static strided strided_from(const view *v) {
    strided result = {.data = v->of->storage->data, .offset = v->offset};
    memcpy(result.strides, v->strides, sizeof result.strides);
    return result;
}

static bool map_into(formula f, tensor_shape shape, view out, view a, view b, float k) {
    if (!out.of || !a.of || !b.of || !tensor_check_same_device(out.of, a.of) ||
        !tensor_check_same_device(out.of, b.of)) {
        return false;
    }
    strided operands[] = {strided_from(&out), strided_from(&a), strided_from(&b)};
    return tensor_device(out.of)->map(f, &shape, &operands[0], &operands[1], &operands[2], k);
}

bool compute_copy(tensor_shape shape, view to, view from) {
    return map_into(FORMULA_COPY, shape, to, from, from, 0);
}

bool compute_accumulate(tensor_shape shape, view to, view from) {
    return map_into(FORMULA_ADD, shape, to, to, from, 1);
}

tensor *keep_if(bool written, tensor *t) {
    if (!written) {
        tensor_release(t);
        return NULL;
    }
    return t;
}

static tensor *map_to_new(formula f, tensor_shape shape, view a, view b, float k) {
    tensor *out = a.of ? tensor_allocate(tensor_device(a.of), shape) : NULL;
    return keep_if(map_into(f, shape, view_whole(out), a, b, k), out);
}

tensor *compute_gather(tensor_shape shape, view from) {
    return map_to_new(FORMULA_COPY, shape, from, from, 0);
}

tensor *compute_unary(formula f, tensor *a, float k) { return compute_binary(f, a, a, k); }

tensor *compute_binary(formula f, tensor *a, tensor *b, float k) {
    tensor_shape shape;
    if (!a || !b || !shape_broadcast("map", a->shape, b->shape, &shape)) {
        return NULL;
    }
    return map_to_new(f, shape, view_broadcast(a, shape), view_broadcast(b, shape), k);
}

static tensor *reduce_to_new(reduction r, tensor *x, reduce_layout layout, tensor_shape result) {
    const backend *device = tensor_device(x);
    tensor *out = tensor_allocate(device, result);
    return keep_if(out && device->reduce(r, &layout, out->storage->data, x->storage->data), out);
}

tensor *compute_reduce(reduction r, tensor *x, size_t dim) {
    if (!x) {
        return NULL;
    }
    reduce_layout layout = {.outer = 1, .length = x->shape.dims[dim], .inner = 1};
    for (size_t before = 0; before < dim; before++) {
        layout.outer *= x->shape.dims[before];
    }
    for (size_t after = dim + 1; after < x->shape.rank; after++) {
        layout.inner *= x->shape.dims[after];
    }
    return reduce_to_new(r, x, layout, shape_with_dim(x->shape, dim, 1));
}

tensor *compute_reduce_all(reduction r, tensor *x) {
    if (!x) {
        return NULL;
    }
    reduce_layout layout = {.outer = 1, .length = shape_count(x->shape), .inner = 1};
    return reduce_to_new(r, x, layout, SCALAR_SHAPE);
}

tensor *compute_sum_to(tensor *x, tensor_shape shape) {
    temporaries temps = {0};
    for (size_t back = 1; x && back <= x->shape.rank; back++) {
        size_t dim = x->shape.rank - back;
        size_t wanted = back <= shape.rank ? shape.dims[shape.rank - back] : 1;
        if (x->shape.dims[dim] != wanted) {
            x = hold(&temps, compute_reduce(REDUCE_SUM, x, dim));
        }
    }
    return release_after(&temps, tensor_alias(x, shape));
}

tensor *compute_log_softmax(tensor *x, size_t dim) {
    temporaries temps = {0};
    /* With the largest value at 0, exp() cannot overflow. */
    tensor *largest = hold(&temps, compute_reduce(REDUCE_MAX, x, dim));
    tensor *shifted = hold(&temps, compute_binary(FORMULA_ADD, x, largest, -1));
    tensor *weights = hold(&temps, compute_unary(FORMULA_EXP, shifted, 0));
    tensor *total = hold(&temps, compute_reduce(REDUCE_SUM, weights, dim));
    tensor *log_total = hold(&temps, compute_unary(FORMULA_LOG, total, 0));
    return release_after(&temps, compute_binary(FORMULA_ADD, shifted, log_total, -1));
}

tensor *compute_matmul(matmul_layout layout, tensor *a, tensor *b, tensor_shape result) {
    if (!a || !b || !tensor_check_same_device(a, b)) {
        return NULL;
    }
    const backend *device = tensor_device(a);
    tensor *out = tensor_allocate(device, result);
    return keep_if(
        out && device->matmul(&layout, out->storage->data, a->storage->data, b->storage->data),
        out);
}

tensor *compute_matmul_grad_a(matmul_layout forward, tensor *grad, tensor *b, tensor_shape result) {
    matmul_layout layout = {forward.rows, forward.columns, forward.depth, .transpose_b = true};
    return compute_matmul(layout, grad, b, result);
}

tensor *compute_matmul_grad_b(matmul_layout forward, tensor *a, tensor *grad, tensor_shape result) {
    matmul_layout layout = {forward.depth, forward.rows, forward.columns, .transpose_a = true};
    return compute_matmul(layout, a, grad, result);
}
