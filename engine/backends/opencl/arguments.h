/* What each kernel is told besides its buffers. Both the host and the device compile this, and
 * every member is 8 bytes wide or one of a 4-byte pair, so that they agree on the layout.
 *
 * A buffer is a whole segment of the pool, and an offset says in floats where the operand starts.
 */
#ifndef ENGINE_BACKENDS_OPENCL_ARGUMENTS_H
#define ENGINE_BACKENDS_OPENCL_ARGUMENTS_H

#ifdef __OPENCL_VERSION__
typedef ulong uint64_t;
#else
#include <engine/shape.h>
#include <stdint.h>
#endif

/* How many elements one work item of a reduction combines. */
enum { REDUCE_FAN_IN = 16 };

typedef struct map_operand {
    uint64_t offset;
    uint64_t strides[MAX_RANK];
} map_operand;

typedef struct map_arguments {
    uint64_t rank;
    uint64_t dims[MAX_RANK];
    map_operand out, a, b;
    int formula;
    float k;
} map_arguments;

/* From [outer, length, inner] to [outer, parts, inner]. */
typedef struct reduce_arguments {
    uint64_t out_offset, in_offset;
    uint64_t length, parts, inner;
    int reduction;
    float divisor;
} reduce_arguments;

typedef struct matrix_operand {
    uint64_t offset, row_stride, column_stride;
} matrix_operand;

typedef struct matmul_arguments {
    uint64_t out_offset;
    matrix_operand a, b;
    uint64_t depth, columns;
} matmul_arguments;

#endif
