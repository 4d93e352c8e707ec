#ifndef ENGINE_OPS_PAD_H
#define ENGINE_OPS_PAD_H

#include <engine/tensor.h>

/* Joins the last `before` slices of `previous`, all of `x` and the first `after` slices of `next`.
 * All three must have the dimension `dim`. */
tensor *pad_from_neighbours(tensor *previous, tensor *x, tensor *next, size_t dim, size_t before,
                            size_t after);

#endif
