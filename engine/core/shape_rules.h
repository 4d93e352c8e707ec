/* Checks on shapes. One that fails sets engine_error(), starting with the name in `op`. */
#ifndef ENGINE_CORE_SHAPE_RULES_H
#define ENGINE_CORE_SHAPE_RULES_H

#include <engine/shape.h>

typedef struct shape_text {
    char text[MAX_RANK * sizeof "18446744073709551615, " + sizeof "[]"];
} shape_text;

/* For messages: shape_format(shape).text reads "[2, 3]". */
shape_text shape_format(tensor_shape shape);

/* The rank fits, no dimension is 0 and the size in bytes does not overflow. */
bool shape_check(const char *op, tensor_shape shape);
bool shape_check_dim(const char *op, tensor_shape shape, size_t dim);
bool shape_check_equal(const char *op, tensor_shape a, tensor_shape b);
bool shape_check_joinable(const char *op, tensor_shape a, tensor_shape b, size_t dim);
bool shape_broadcast(const char *op, tensor_shape a, tensor_shape b, tensor_shape *result);

tensor_shape shape_with_dim(tensor_shape shape, size_t dim, size_t length);
tensor_shape shape_without_dim(tensor_shape shape, size_t dim);

#endif
