/* What a back end's kernels can be asked to compute. Valid both as C and as OpenCL C. */
#ifndef ENGINE_FORMULA_H
#define ENGINE_FORMULA_H

/* Functions of the elements a and b and a constant k. */
typedef enum formula {
    FORMULA_COPY,  /* a */
    FORMULA_SCALE, /* k a */
    FORMULA_SHIFT, /* a + k */
    FORMULA_ADD,   /* a + k b */
    FORMULA_MUL,   /* k a b */
    FORMULA_DIV,   /* k a / b */
    FORMULA_SQRT,  /* of a, like the six below */
    FORMULA_EXP,
    FORMULA_LOG,
    FORMULA_RELU,
    FORMULA_SIGMOID,
    FORMULA_TANH,
    FORMULA_GELU,
    FORMULA_MASK,         /* k a where b > 0, else 0 */
    FORMULA_SIGMOID_GRAD, /* a b (1 - b) */
    FORMULA_TANH_GRAD,    /* a (1 - b b) */
    FORMULA_GELU_GRAD,    /* a gelu'(b) */
} formula;

typedef enum reduction { REDUCE_SUM, REDUCE_MEAN, REDUCE_MAX } reduction;

#endif
