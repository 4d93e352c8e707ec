/* The back end's kernels, on tensors. Nothing here records history. Callers check shapes first;
 * NULL tensors pass through as failures. */
#ifndef ENGINE_CORE_COMPUTE_H
#define ENGINE_CORE_COMPUTE_H

#include "core/tensor_impl.h"

/* A way to index a tensor's data. It borrows the tensor, and the shape is given at each use. */
typedef struct view {
    tensor *of;
    size_t offset;
    size_t strides[MAX_RANK];
} view;

/* Indexes `t` as if it were broadcast to `shape`. */
view view_broadcast(tensor *t, tensor_shape shape);
view view_whole(tensor *t);
view view_from(tensor *t, size_t dim, size_t start);

/* These two write in place, so `to` must be a tensor that nobody else has seen yet. */
bool compute_copy(tensor_shape shape, view to, view from);
bool compute_accumulate(tensor_shape shape, view to, view from);

/* Returns `t`, or releases it and returns NULL if writing it failed. */
tensor *keep_if(bool written, tensor *t);

tensor *compute_gather(tensor_shape shape, view from);
tensor *compute_unary(formula f, tensor *a, float k);
tensor *compute_binary(formula f, tensor *a, tensor *b, float k);

/* Leaves `dim` in place, with length 1. */
tensor *compute_reduce(reduction r, tensor *x, size_t dim);
tensor *compute_reduce_all(reduction r, tensor *x);

/* Undoes a broadcast from `shape`, by summing. */
tensor *compute_sum_to(tensor *x, tensor_shape shape);

tensor *compute_log_softmax(tensor *x, size_t dim);

/* Reads `a` and `b` as the matrices in `layout`, whatever their own shapes. */
tensor *compute_matmul(matmul_layout layout, tensor *a, tensor *b, tensor_shape result);

/* The gradients of that product's operands; `forward` has no transposes. */
tensor *compute_matmul_grad_a(matmul_layout forward, tensor *grad, tensor *b, tensor_shape result);
tensor *compute_matmul_grad_b(matmul_layout forward, tensor *a, tensor *grad, tensor_shape result);

#endif
