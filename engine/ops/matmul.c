#include "autograd/graph.h"
#include "core/compute.h"
#include "core/shape_rules.h"

#include <engine/ops.h>

static matmul_layout layout_of(const tensor *a, const tensor *b) {
    return (matmul_layout){
        .rows = a->shape.dims[0], .depth = a->shape.dims[1], .columns = b->shape.dims[1]};
}

static tensor *matmul_gradient(tensor *output, size_t index, tensor *grad) {
    tensor *a = input_of(output, 0);
    tensor *b = input_of(output, 1);
    return index == 0 ? compute_matmul_grad_a(layout_of(a, b), grad, b, a->shape)
                      : compute_matmul_grad_b(layout_of(a, b), a, grad, b->shape);
}

tensor *tensor_matmul(tensor *a, tensor *b) {
    if (!a || !b) {
        return NULL;
    }
    if (a->shape.rank != 2 || b->shape.rank != 2 || a->shape.dims[1] != b->shape.dims[0]) {
        engine_fail("matmul: cannot multiply %s by %s", shape_format(a->shape).text,
                    shape_format(b->shape).text);
        return NULL;
    }
    matmul_layout layout = layout_of(a, b);
    return graph_record(compute_matmul(layout, a, b, SHAPE(layout.rows, layout.columns)),
                        matmul_gradient, (tensor *[]){a, b}, 2, (op_arguments){0});
}
