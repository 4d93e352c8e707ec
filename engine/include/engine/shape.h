#ifndef ENGINE_SHAPE_H
#define ENGINE_SHAPE_H

#include <stdbool.h>
#include <stddef.h>

enum { MAX_RANK = 6 };

/* Row-major. Every dimension is at least 1; rank 0 is a scalar. */
typedef struct tensor_shape {
    size_t rank;
    size_t dims[MAX_RANK];
} tensor_shape;

#define SHAPE(...) ((tensor_shape){sizeof((size_t[]){__VA_ARGS__}) / sizeof(size_t), {__VA_ARGS__}})
#define SCALAR_SHAPE ((tensor_shape){0})

size_t shape_count(tensor_shape shape);
bool shape_equal(tensor_shape a, tensor_shape b);

#endif
