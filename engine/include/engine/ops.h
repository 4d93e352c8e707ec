/* Differentiable operations. Each returns a new reference, or NULL with the reason in
 * engine_error(). */
#ifndef ENGINE_OPS_H
#define ENGINE_OPS_H

#include <engine/tensor.h>

/* Shapes broadcast as in NumPy. */
tensor *tensor_add(tensor *a, tensor *b);
tensor *tensor_sub(tensor *a, tensor *b);
tensor *tensor_mul(tensor *a, tensor *b);
tensor *tensor_div(tensor *a, tensor *b);
tensor *tensor_add_scaled(tensor *a, tensor *b, float k); /* a + k b */

tensor *tensor_scale(tensor *x, float k); /* k x */
tensor *tensor_shift(tensor *x, float k); /* x + k */
tensor *tensor_square(tensor *x);
tensor *tensor_sqrt(tensor *x);
tensor *tensor_exp(tensor *x);
tensor *tensor_log(tensor *x);

tensor *tensor_relu(tensor *x);
tensor *tensor_sigmoid(tensor *x);
tensor *tensor_tanh(tensor *x);
tensor *tensor_gelu(tensor *x); /* the exact form, with erf */
tensor *tensor_softmax(tensor *x, size_t dim);
tensor *tensor_log_softmax(tensor *x, size_t dim);

/* The first two give a scalar; the others drop `dim`. */
tensor *tensor_sum(tensor *x);
tensor *tensor_mean(tensor *x);
tensor *tensor_sum_dim(tensor *x, size_t dim);
tensor *tensor_mean_dim(tensor *x, size_t dim);

tensor *tensor_reshape(tensor *x, tensor_shape shape);
tensor *tensor_narrow(tensor *x, size_t dim, size_t start, size_t length);
tensor *tensor_concat(tensor *const *parts, size_t count, size_t dim);

/* Puts the last `before` slices of `dim` in front and the first `after` behind. Wraps at most once
 * on each side. */
tensor *tensor_circular_pad(tensor *x, size_t dim, size_t before, size_t after);

/* [rows, depth] times [depth, columns]. */
tensor *tensor_matmul(tensor *a, tensor *b);

/* Correlates [batch, channels, length] with [filters, channels, width], unpadded, and gives
 * [batch, filters, (length - width) / stride + 1]. */
tensor *tensor_conv1d(tensor *x, tensor *weight, size_t stride);

/* The mean squared difference of two tensors of one shape. */
tensor *tensor_mse_loss(tensor *prediction, tensor *target);

/* The mean negative log-likelihood of [count, classes] logits, given a class for each row. */
tensor *tensor_cross_entropy(tensor *logits, const size_t *labels, size_t count);

#endif
