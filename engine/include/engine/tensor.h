/* Reference-counted float32 tensors.
 *
 * Arguments are borrowed. A function that returns a tensor returns a new reference unless it says
 * otherwise, or NULL with the reason in engine_error(). Counts are not atomic: tensors that share a
 * graph or data belong to one thread at a time. */
#ifndef ENGINE_TENSOR_H
#define ENGINE_TENSOR_H

#include <engine/error.h>
#include <engine/shape.h>

typedef struct tensor tensor;

/* Copies shape_count(shape) values. */
tensor *tensor_from_values(tensor_shape shape, const float *values);
tensor *tensor_full(tensor_shape shape, float value);

/* Both accept NULL. */
tensor *tensor_retain(tensor *t);
void tensor_release(tensor *t);

/* `t` must not be NULL. */
tensor_shape tensor_shape_of(const tensor *t);

/* Copies the data out. `count` must be the number of elements. */
bool tensor_read(const tensor *t, float *values, size_t count);

/* Gives a leaf the data of `value`. Tensors that were detached or reshaped from it keep the old
 * data, and graphs that used it refuse backward. If it requires gradients, they must be off. */
bool tensor_assign_(tensor *t, tensor *value);

#endif
